package hook

import (
	"testing"

	"github.com/labelseal/labelseal/engine/policy"
)

func TestThePreset(t *testing.T) {
	rules := must(policy.Parse(preset))
	if warnings := rules.Warnings(); len(warnings) != 0 {
		t.Error(warnings)
	}
	for _, test := range must(policy.LoadTests("coding.test.yaml")) {
		if err := test.Run(t.Context(), rules); err != nil {
			t.Error(err)
		}
	}
}
