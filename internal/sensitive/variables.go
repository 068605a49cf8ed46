package sensitive

import (
	"net/url"
	"slices"
	"strings"
)

var (
	// secretWords count between underscores. TOKENIZERS_PARALLELISM and MAX_TOKENS have none.
	secretWords = []string{
		"KEY", "PASS", "PAT", "PWD", "AUTH", "JWT", "DSN", "COOKIE", "CREDS", "BEARER", "WEBHOOK", "SECRETS",
	}
	// secretEndings count at the end of a word too, as in PGPASSWORD.
	secretEndings = []string{
		"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY", "ACCESSKEY",
		"PRIVATEKEY",
	}
)

// IsSecretVariable reports whether an environment variable looks like a secret:
// by its name, or since its value is a URL with a password. The value may be empty.
func IsSecretVariable(name, value string) bool {
	if address, err := url.Parse(value); err == nil {
		if _, hasPassword := address.User.Password(); hasPassword {
			return true
		}
	}
	name = strings.ToUpper(name)
	if name == "PWD" || strings.HasPrefix(name, "GIT_CONFIG_KEY_") { // git fails without the latter
		return false
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return r < 'A' || r > 'Z' })
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(secretWords, word) ||
			slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
	})
}

// VariablePatterns matches most of the names that [IsSecretVariable] accepts, for a program that takes only "*".
func VariablePatterns() (patterns []string) {
	for _, word := range secretWords {
		patterns = append(patterns, "*_"+word)
	}
	for _, ending := range secretEndings {
		patterns = append(patterns, "*"+ending, "*"+ending+"_*")
	}
	return patterns
}
