package testvectors_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/keys"
)

func TestKeyFiles(t *testing.T) {
	var file struct {
		Files []struct {
			Name    string   `json:"name"`
			File    hexBytes `json:"file"`
			Private any      `json:"private"`
			Public  any      `json:"public"`
		} `json:"files"`
		Paths []struct {
			Path  hexBytes `json:"path"`
			Shown bool     `json:"shown"`
		} `json:"paths"`
	}
	load(t, "keyfiles.json", &file)
	outcome := func(key keys.PublicKey, err error) map[string]string {
		if errors.Is(err, keys.ErrInvalid) {
			return map[string]string{"error": strings.TrimPrefix(err.Error(), "invalid key: ")}
		}
		return map[string]string{"kid": key.String()}
	}
	for _, v := range file.Files {
		t.Run(v.Name, func(t *testing.T) {
			private, err := keys.Parse(v.File)
			wantJSON(t, outcome(private.PublicKey(), err), v.Private)
			wantJSON(t, outcome(keys.ParsePublic(v.File)), v.Public)
		})
	}
	for _, v := range file.Paths {
		path := string(v.Path)
		_, private := keys.Load(path)
		_, public := keys.LoadPublic(path)
		_, followed := keys.Follow(path)
		for _, err := range []error{private, public, followed} {
			if err == nil || strings.Contains(err.Error(), path) != v.Shown {
				t.Errorf("%q, to be shown: %t, gave %v", path, v.Shown, err)
			}
		}
	}
}
