// Package match tests a call's arguments against the conditions of a policy.
//
// The rule: a condition holds, or fails, only if it plainly does. Where a tool
// could read the argument another way, it is [Undecided], and the caller must
// allow for both.
//
// To write a policy in Go, use [OneOf], [PathIn], [HostIn] and [ParseNumber].
package match
