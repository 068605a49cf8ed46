package engine_test

import (
	"encoding/json"
	"testing"

	"github.com/labelseal/labelseal/engine"
)

func TestValueSurvivesJSONOrIsRefused(t *testing.T) {
	c := newRig(t).chat()
	page := c.page(web)
	var decoded engine.Value
	if err := json.Unmarshal(must(json.Marshal(page)), &decoded); err != nil ||
		decoded.ID != page.ID || !decoded.Label.IsTop() {
		t.Fatalf("got %+v, %v", decoded, err)
	}
	c.denies(engine.Tainted, "shell/exec", args{"x": decoded})
	for _, text := range []string{
		`null`, `{}`, `"v1"`, `[]`, `{"ID": "v1"}`, `{"$labelseal": null}`, `{"$labelseal": 1}`, `{"$LabelSeal": "v1"}`,
		`{"$labelseal": "v1", "Label": {}}`, `{"$labelseal": "v1", "more": "text"}`,
		`{"$labelseal": "v1", "$labelseal": "v2"}`,
	} {
		if err := json.Unmarshal([]byte(text), new(engine.Value)); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
