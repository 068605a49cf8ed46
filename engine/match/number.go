package match

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"

	"github.com/labelseal/labelseal/internal/names"
)

// A Number is a limit that is compared exactly. The zero Number sets no limit.
type Number struct {
	text    string
	rounded float64
}

// The bounds keep an exact comparison quick.
var numberText = whole(`-?(0|[1-9][0-9]{0,63})(\.[0-9]{1,64})?([eE][-+]?[0-9]{1,3})?`)

// ParseNumber reads a number as JSON writes it, such as 100, -0.5 or 1e6.
// On error it returns a limit that no value meets.
func ParseNumber(text string) (Number, error) {
	if whole, err := strconv.Atoi(text); err == nil && strconv.Itoa(whole) == text {
		return Number{text: text, rounded: float64(whole)}, nil // the usual kind, quickly
	}
	if !numberText().MatchString(text) {
		return Number{text: notANumber}, fmt.Errorf("%s is not a plain number, such as 100 or -0.5", names.Quote(text))
	}
	rounded, _ := strconv.ParseFloat(text, 64) // out of range it is infinite, which keeps the order
	return Number{text: text, rounded: rounded}, nil
}

const notANumber = "NaN"

// String returns the number as it was written.
func (n Number) String() string { return n.text }

// Canonical is the same for 0.5 and 5e-1.
func (n Number) Canonical() string {
	if exact, ok := new(big.Rat).SetString(n.text); ok {
		return exact.RatString()
	}
	return n.text
}

func (n Number) valid() bool { return n.text != "" && n.text != notANumber }

func (n Number) compare(other Number) int {
	if n.rounded != other.rounded || n.text == other.text || !n.valid() || !other.valid() {
		return cmp.Compare(n.rounded, other.rounded)
	}
	x, _ := new(big.Rat).SetString(n.text)
	y, _ := new(big.Rat).SetString(other.text)
	return x.Cmp(y)
}

// bounds reports whether the item is n, or lies on one side of it: above for +1,
// below for -1, and neither for 0.
func (n Number) bounds(it *item, side int) Truth {
	if n.text == "" {
		return Yes
	}
	if !n.valid() || !it.number.valid() {
		return Undecided
	}
	switch order := it.number.compare(n); {
	case order == 0 || order == side:
		return Yes
	case it.number.rounded == n.rounded:
		return Undecided // a tool that reads it as a float sees n
	}
	return No
}
