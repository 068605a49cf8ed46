// Package outage says why the database gave no answer, and what to do about it.
// A database's own errors may name hosts and paths. These words name none, so a
// model may be shown them.
package outage

import "errors"

// The causes that do not pass by themselves.
var (
	ErrRolledBack  = errors.New("the database may have lost labels")
	ErrDiskFull    = errors.New("the database's disk is full")
	ErrNewerSchema = errors.New("the database was written by a newer release")
)

// Explain returns the cause of a database's error, as a clause, and the way on, as a sentence.
func Explain(err error) (cause, wayOn string) {
	switch {
	case errors.Is(err, ErrRolledBack):
		return ErrRolledBack.Error() + ", as when it is restored, replaced or deleted",
			`Trying again will not help. Tell the user to run "envelope-tool database check", which says what to do.`
	case errors.Is(err, ErrDiskFull):
		return ErrDiskFull.Error(), "Tell the user to free some space, and then try again."
	case errors.Is(err, ErrNewerSchema):
		return ErrNewerSchema.Error(), "Trying again will not help. Tell the user to upgrade and restart this program."
	}
	return "the database cannot be reached", "Try again later."
}
