package trace

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/terminal"
)

// Content shows all that an approval would let through, and the evidence. It indents and quotes
// a peer's text, so none can pass for ours. With ascii, it spells out all other
// characters; without, it warns if there are any.
func Content(review engine.Review, ascii bool) string {
	var text strings.Builder
	if len(review.Arguments) != 0 {
		fmt.Fprintf(&text, "\nArguments:\n  %s\n", strings.ReplaceAll(string(review.Arguments), "\n", "\n  "))
	}
	for i, part := range review.Parts {
		fmt.Fprintf(&text, "\nPart %d of %d, type %q, %d bytes", i+1, len(review.Parts), part.ContentType,
			len(part.Content))
		if i < len(review.AttachedAs) && review.AttachedAs[i] != "" {
			fmt.Fprintf(&text, ", sent as %q", review.AttachedAs[i])
		}
		text.WriteString(":\n")
		for line := range strings.Lines(string(part.Content)) {
			fmt.Fprintf(&text, "  %q\n", line)
		}
	}
	for _, evidence := range review.Evidence {
		fmt.Fprintf(&text, "\n%s\n", strings.Join(evidence.Lines(), "\n"))
	}
	content := terminal.SpellOut(text.String(), ascii)
	if strings.ContainsFunc(content, func(r rune) bool { return r > unicode.MaxASCII }) {
		content += "\nThis holds characters outside ASCII, which may pass for others; --ascii spells them out.\n"
	}
	return content
}
