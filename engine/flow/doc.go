// Package flow is the kernel of the engine: it says what data counts as, and
// whether it fits a sink. It has no database and no clock, so each answer is a
// function of the values that it is given.
//
// Data is described by its [Sources]. A [Moment] holds the policy, the trust
// file and the time of one decision. [Moment.LabelOf] gives a source's label,
// which is never below the one that it came with, and [Moment.Weigh] finds the
// sources that do not fit. All that lowers a label on purpose is in lower.go.
//
// A runtime needs only the types that a denial is made of, such as [Offender].
package flow
