package storepath

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A Set is some cleaned paths. It maps each to true, and each other folder above them to false.
type Set map[string]bool

// SetOf returns the set of these paths.
func SetOf(paths []string) Set {
	set := Set{}
	for _, p := range paths {
		p = Fold(p)
		for _, folder := range Above(p) {
			if !set[folder] {
				set[folder] = false
			}
		}
		set[p] = true
	}
	return set
}

// Overlaps reports whether p is one of the paths, or lies above or below one.
func (s Set) Overlaps(p string) bool {
	p = Fold(p)
	_, found := s[p]
	return found || slices.ContainsFunc(Above(p), func(folder string) bool { return s[folder] })
}

// Common returns the nearest path that all of some cleaned paths are within.
func Common(paths ...string) string {
	if len(paths) == 0 {
		return Root
	}
	common := paths[0]
	for _, p := range paths[1:] {
		for !Within(p, common) {
			common = cmp.Or(common[:strings.LastIndexByte(common, '/')], Root)
		}
	}
	return common
}

// Coarsen returns, for each cleaned path, itself or a folder above it, so that at most
// limit differ. The paths whose common folder is deepest are the first to be replaced by it.
func Coarsen(paths []string, limit int) []string {
	coarse, deepest := slices.Clone(paths), 0
	for _, p := range paths {
		deepest = max(deepest, strings.Count(p, "/"))
	}
	for depth := deepest; depth >= 0 && len(paths) > limit; depth-- {
		// Each group holds the places in coarse that share a folder of this depth.
		groups, distinct := map[string][]int{}, map[string]bool{}
		for i, p := range coarse {
			p = Fold(p)
			distinct[p] = true
			if folders := append(Above(p), p); depth < len(folders) {
				groups[folders[depth]] = append(groups[folders[depth]], i)
			}
		}
		largestFirst := slices.SortedFunc(maps.Values(groups), func(a, b []int) int {
			return cmp.Or(len(b)-len(a), a[0]-b[0])
		})
		count := len(distinct)
		for _, group := range largestFirst {
			if count <= limit {
				break
			}
			var members []string
			for _, i := range group {
				if members = append(members, coarse[i]); distinct[Fold(coarse[i])] {
					distinct[Fold(coarse[i])], count = false, count-1
				}
			}
			folder := Common(members...)
			for _, i := range group {
				coarse[i] = folder
			}
			count++
		}
		if count <= limit {
			break
		}
	}
	return coarse
}
