package host

import (
	"strings"
	"sync"
)

// An overlay adds this file to package host, to give the real program two bugs.
func init() {
	for _, h := range All() {
		refine := h.refine
		h.refine = func(event *Event) error {
			switch input := string(event.Call.Input); {
			case strings.Contains(input, "fault-panic"):
				panic("on purpose")
			case strings.Contains(input, "fault-fatal"):
				new(sync.Mutex).Unlock() // nothing recovers from this
			}
			return refine(event)
		}
	}
}
