//go:build !darwin

package host

import (
	"fmt"
	"os"
	"strings"
)

func describeProcess(id int) (name string, parent int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id)) // "ID (NAME) STATE PARENT ..."
	_, rest, _ := strings.Cut(string(text), "(")
	end := max(strings.LastIndex(rest, ")"), 0)
	_, _ = fmt.Sscanf(rest[end:], ") %s %d", new(string), &parent) // else it stays 0
	return rest[:end], parent
}
