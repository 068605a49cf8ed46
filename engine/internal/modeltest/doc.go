// Package modeltest checks the engine against a small model of its rules.
//
// The rule: the model shares no code with the engine, nor with the lattice. It
// keeps every source for ever, labels are bit sets, and nothing is signed.
// Random scripts run on both, and each decision must agree, with its reason.
//
// A second model looks at stores from the other side. It keeps the files
// themselves, through downloads, copies, moves, crashes and clears, and checks
// that no read is labelled below what the file really holds.
//
// A third plays one script of calls twice, and checks that a stricter policy, a lost
// envelope, a crash or a step of the clock lowers no label. It also checks that no
// other path is tainted, and that a store lists exactly what a reader would get.
//
// A fourth serves many users. Each secret's text says who may read it, and no
// user's model may be shown another's.
//
//	go test ./engine/internal/modeltest -rapid.checks 5000
package modeltest
