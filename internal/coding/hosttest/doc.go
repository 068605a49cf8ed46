// Package hosttest holds no code. Its tests drive the real coding agents with a
// scripted model. Each runs from testdata/npm, with a new home folder and an
// empty environment, in a network namespace that has only loopback.
package hosttest
