//go:build !linux && !darwin && !windows

package sqlstore

func diskOf(string) disk { return unknownDisk }
