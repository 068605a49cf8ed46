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

// ErrNeedsToken reports a [Config] with neither a token nor callers.
var ErrNeedsToken = errors.New("a listener needs a token; listener.KeepToken makes one")

// A Token is what callers must bear. It does not print. The zero Token is none.
type Token struct {
	// current returns those that are good now.
	current func() ([]string, error)
}

// ParseToken refuses a token that is easy to guess, or cannot be sent in a header.
// With one on each line, any of them serves.
func ParseToken(text string) (Token, error) {
	tokens, err := parseTokens(text)
	if err != nil {
		return Token{}, err
	}
	return Token{func() ([]string, error) { return tokens, nil }}, nil
}

func parseTokens(text string) (tokens []string, err error) {
	unfit := func(r rune) bool { return r <= ' ' || r > '~' }
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if len(line) < minTokenBytes || strings.ContainsFunc(line, unfit) {
			return nil, errWeakToken
		}
		tokens = append(tokens, line)
	}
	if tokens == nil {
		return nil, errWeakToken
	}
	return tokens, nil
}

var errWeakToken = fmt.Errorf(
	`the token must be one word of at least %d ASCII characters; "openssl rand -hex 32" makes one`, minTokenBytes)

// LoadToken is [ParseToken] on the contents of a file, which a listener reads again
// for each request. While the file is missing or unfit, nobody is served.
func LoadToken(path string) (Token, error) {
	read := func() ([]string, error) {
		data, err := textfile.Read(path, maxTokenBytes)
		if err == nil {
			data, err = textfile.Decode(data)
		}
		if err != nil {
			return nil, err
		}
		return parseTokens(string(data))
	}
	first, err := read()
	if err != nil {
		return Token{}, err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ParseToken(strings.Join(first, "\n")) // a pipe cannot be read again
	}
	return Token{read}, nil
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
