//go:build unix

package keys_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/labelseal/labelseal/keys"
)

// This is how a shell passes --key <(a secret store's command).
func TestFollowReadsAPipeOnce(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	must(writer.Write(privateForms["JWK"]))
	writer.Close()
	file := must(keys.Follow(fmt.Sprint("/dev/fd/", reader.Fd())))
	reader.Close()
	if !signsAs(file, must(keys.Parse(privateForms["JWK"]))) {
		t.Error("the key was lost with its pipe")
	}
}
