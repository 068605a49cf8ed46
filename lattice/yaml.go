package lattice

import (
	"fmt"

	"github.com/go-json-experiment/json"
)

// MarshalYAML gives a YAML library the same shapes as [Label.MarshalJSON].
// The signature is the one that the common YAML libraries look for.
func (l Label) MarshalYAML() (any, error) {
	if l.IsTop() {
		return topText, nil
	}
	pair := map[string]any{"taints": l.taints.list(), "readers": string(everyone)}
	if l.readers != everyone {
		pair["readers"] = l.readers.list()
	}
	return pair, nil
}

// UnmarshalYAML reads the same shapes as [Label.UnmarshalJSON]. On any error
// l is left as TOP.
//
// Decode into a fresh value. goccy/go-yaml does not call this for null, and
// discards its work on error, so a field that is reused keeps its old label.
func (l *Label) UnmarshalYAML(decode func(any) error) error {
	*l = Top()
	var document any
	if err := decode(&document); err != nil {
		return err
	}
	data, err := json.Marshal(document)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return l.UnmarshalJSON(data)
}
