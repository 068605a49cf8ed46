package sensitive

import (
	"regexp"
	"strings"
	"sync"
)

// Login is on the list of secrets. It stands for a file of [Settings] that holds a password or a token.
const Login = "/login-in-settings"

type loginPatterns struct{ address, word, assigns, follows, literal, variable *regexp.Regexp }

var logins = sync.OnceValue(func() loginPatterns {
	return loginPatterns{
		address:  regexp.MustCompile(`://(?:[^/\s:@"']*:[^/\s@"'$<{]+|[\w-]{30,})@([\w.-]+)`),
		word:     regexp.MustCompile(`[\w./+~@$%{}()<>!*^-]+`),
		assigns:  regexp.MustCompile(`^["']?[ \t]*[:=]?[ \t]*["']?$`),
		follows:  regexp.MustCompile(`^["'],\s*["']$`),
		literal:  regexp.MustCompile(`^[\w+][\w./+~@!*^%-]{7,}$`),
		variable: regexp.MustCompile(`^[A-Z\d]+(_[A-Z\d]+)+$`),
	}
})

// HoldsLogin reports whether settings, in any syntax, have a URL with a password, or give a name that looks like a
// secret's a value that looks like one. A path, a placeholder, a variable or a command does not.
func HoldsLogin(text string) bool {
	p := logins()
	for _, found := range p.address.FindAllStringSubmatch(text, -1) {
		if found[1] != "localhost" && found[1] != "127.0.0.1" {
			return true
		}
	}
	words := p.word.FindAllStringIndex(text, -1)
	for i := 1; i < len(words); i++ {
		before, at := words[i-1], words[i]
		name, between, value := text[before[0]:before[1]], text[before[1]:at[0]], text[at[0]:at[1]]
		if strings.ContainsAny(value, "0123456789") && p.literal.MatchString(value) && !p.variable.MatchString(value) &&
			(p.assigns.MatchString(between) || name[0] == '-' && p.follows.MatchString(between)) &&
			(IsSecretVariable(name, "") || strings.EqualFold(name, "basic")) { // as in an Authorization header
			return true
		}
	}
	return false
}
