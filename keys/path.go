package keys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	extension = regexp.MustCompile(`\.[A-Za-z0-9]{1,8}$`)
	// A seed is 64 digits in hexadecimal, and 43 in base64. Any other form of a key is longer.
	hexRun    = regexp.MustCompile(`[0-9a-fA-F]{64}`)
	base64Run = regexp.MustCompile(`[A-Za-z0-9+/_-]{40,}`)
)

// checkPath refuses a key given in place of its path, which the system's error would quote.
func checkPath(path string) error {
	if strings.Contains(path, "PRIVATE KEY-----") || strings.Contains(path, `"kty"`) {
		return invalid("this is a key, where the path of its file belongs")
	}
	_, err := os.Stat(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && mayBeEncodedKey(path) {
		return fmt.Errorf("the key's path is not shown, since it may be the key itself: %w", failed.Err)
	}
	return nil
}

func mayBeEncodedKey(path string) bool {
	hasCapital := func(run string) bool { return run != strings.ToLower(run) }
	return !extension.MatchString(path) &&
		(hexRun.MatchString(path) || slices.ContainsFunc(base64Run.FindAllString(path, -1), hasCapital))
}
