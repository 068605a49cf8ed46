package operator

import (
	"errors"
	"time"

	"github.com/labelseal/labelseal/keys/trust"
)

// A job that renews the published file cannot tell the operator which versions it has used.
// So they share the numbers: each of the operator's bundles has the next multiple of
// versionStep, and the job counts up from there. A fleet does so from its first version
// that is versionStep or more.
const versionStep = 1_000_000_000

// ErrNotShared reports a fleet that has not called [Fleet.AllowUnattended].
var ErrNotShared = errors.New("the fleet's versions leave no room for unattended renewals")

// AllowUnattended renews the bundle, and from now on leaves room between versions for
// [Fleet.RenewUnattended]. So no change of the operator's looks older than a renewal.
func (f *Fleet) AllowUnattended() error {
	return f.change(func(c *trust.Contents) error {
		c.Version = max(c.Version, versionStep)
		return nil
	})
}

// RenewUnattended is [Fleet.Renew] for a job that has resumed the fleet from the newest
// published file, and whose work the operator's own copy never sees.
func (f *Fleet) RenewUnattended() error {
	f.changing.Lock()
	defer f.changing.Unlock()
	current := f.current.Load()
	contents := current.bundle.Contents()
	// It counts seconds, so that a job which was given a stale copy does not use a version again.
	last, passed := contents.Version, f.clock().Sub(contents.Issued)/time.Second
	contents.Version += uint64(max(passed, 1))
	if last < versionStep || contents.Version/versionStep != last/versionStep {
		return ErrNotShared
	}
	return f.sign(current.roots, contents, current.publisher)
}

// IsRenewal reports whether b is ours, or only an unattended renewal of it.
func IsRenewal(b, ours *trust.Bundle) bool {
	root, version := b.Edition()
	ourRoot, ourVersion := ours.Edition()
	return root == ourRoot && (version == ourVersion ||
		version > versionStep && version/versionStep == ourVersion/versionStep)
}

func nextVersion(last uint64) uint64 {
	if last < versionStep {
		return last + 1
	}
	return (last/versionStep + 1) * versionStep
}

// beforeFirst returns the version that a new root's bundles count on from.
func beforeFirst(last uint64) uint64 {
	if last < versionStep {
		return 0
	}
	return versionStep
}
