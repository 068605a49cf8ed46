package fleetdir

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/internal/testfleet"
)

const day = 24 * time.Hour

func TestDue(t *testing.T) {
	fleet := testfleet.New(t)
	short := adapter("short")
	short.NotAfter = fleet.Now().Add(8 * day)
	fleet.Must(fleet.Enroll(adapter("web"), short))
	for age, words := range map[time.Duration][]string{
		3 * day:   nil,
		4 * day:   {"bundle expires"},
		7 * day:   {"bundle expired", "key of short expires"},
		300 * day: {"bundle expired"},
		340 * day: {"root expires", "bundle expired", "key of web expires"},
	} {
		chores := Due(fleet.Bundle(), fleet.Now().Add(age))
		if !slices.EqualFunc(chores, words, strings.Contains) {
			t.Errorf("after %s: %q, want %q", age, chores, words)
		}
	}
}
