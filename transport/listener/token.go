package listener

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/labelseal/labelseal/internal/textfile"
)

const minTokenBytes, maxTokenBytes = 16, 4096

// ErrNeedsToken reports a [Config] with no token.
var ErrNeedsToken = errors.New("a listener needs a token; listener.KeepToken makes one")

// A Token is what callers must bear. It does not print. The zero Token is none.
type Token struct{ text func() string }

// ParseToken refuses a token that is easy to guess, or cannot be sent in a header.
func ParseToken(text string) (Token, error) {
	text = strings.TrimSpace(text)
	if len(text) < minTokenBytes || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Token{}, fmt.Errorf(
			`the token must be one word of at least %d ASCII characters; `+
				`"openssl rand -hex 32" makes one`, minTokenBytes)
	}
	return Token{func() string { return text }}, nil
}

// LoadToken is [ParseToken] on the contents of a file.
func LoadToken(path string) (Token, error) {
	data, err := textfile.Read(path, maxTokenBytes)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	if err != nil {
		return Token{}, err
	}
	return ParseToken(string(data))
}

// KeepToken returns the token in a file that only its owner can read, and first makes one if there is none.
func KeepToken(path string) (Token, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		if err := createToken(path); err != nil {
			return Token{}, err
		}
	case err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows":
		return Token{}, fmt.Errorf("other users may have read %s; remove it, and a new token is made", path)
	}
	return LoadToken(path)
}

// createToken links a finished file into place, so that listeners that start together get the same token.
func createToken(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".token")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(rand.Text() + "\n")
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
