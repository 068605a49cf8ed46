// Package releasedtest checks that the databases which releases wrote open whole.
//
// Each folder of testdata is named for the commit whose engine filled a
// PostgreSQL database, on the first day of 2200 by its clock. It holds a dump of
// that database, with the policy, the trust files and the ids that a user would
// have kept. Add a folder for a new release, and never change an old one.
package releasedtest
