package quota

import (
	"strconv"
	"testing"
	"time"
)

func TestMeterForgetsTheUsageOfIdleSessions(t *testing.T) {
	var unreported unreportedUsage
	for n := range int64(100) {
		unreported.admit(strconv.FormatInt(n, 10), usage{n + 1: 1}, 1, time.UnixMilli(n))
	}
	if len(unreported.byEpoch) > 3 {
		t.Errorf("it has the usage of %d sessions", len(unreported.byEpoch))
	}
}
