// Package rule has the types of a policy, and turns a policy and a call into one rule.
//
// A runtime needs only [Policy] and the types of its fields, and the policy package
// reads one from a file. The engine does the rest: [Load] a policy, get the [Rule]
// of a call from [Loaded.For], and ask [Rule.Judge]. None of that has a database or
// a clock.
//
// Where a call could meet several cases of an entry, its rule is the strictest of
// them all.
package rule
