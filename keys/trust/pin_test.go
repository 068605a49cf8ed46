package trust_test

import (
	"strings"
	"testing"

	"github.com/labelseal/labelseal/keys/trust"
)

// A pin is accepted only if its digits are all that was written, apart from
// white space and the marks of a text encoding.
func FuzzParsePin(f *testing.F) {
	pin := trust.Pin{0xab, 31: 0xcd}.String()
	for _, seed := range []string{
		pin, "\uFEFF " + strings.ToUpper(pin) + "\r\n", pin + "0", pin[2:], "0x" + pin, pin + " " + pin,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pin, err := trust.ParsePin(text)
		utf16 := strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff")
		written := strings.ToLower(strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")))
		switch {
		case err != nil && pin != trust.Pin{}:
			t.Fatalf("got %s with error %v", pin, err)
		case err == nil && !utf16 && written != pin.String():
			t.Fatalf("%q is taken for %s", text, pin)
		case err == nil && must(trust.ParsePin(pin.String())) != pin:
			t.Fatalf("%s does not come back", pin)
		}
	})
}
