package mcpwire

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// HTTP headers.
const (
	VersionHeader = "Mcp-Protocol-Version"
	SessionHeader = "Mcp-Session-Id"
	MethodHeader  = "Mcp-Method"
	NameHeader    = "Mcp-Name"
)

// Target returns what the Mcp-Name header mirrors, if method has one.
func Target(method string, params jsonrpc.Object) (target string, has bool) {
	switch method {
	case CallTool, GetPrompt:
		return jsonrpc.Text(params["name"]), true
	case ReadResource:
		return jsonrpc.Text(params["uri"]), true
	}
	return "", false
}

const sentinelOpen, sentinelClose = "=?base64?", "?="

// EncodeHeader returns text as the value of an Mcp-Name or Mcp-Param header.
func EncodeHeader(text string) string {
	unsafe := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unsafe || strings.TrimSpace(text) != text || strings.HasPrefix(text, sentinelOpen) {
		return sentinelOpen + base64.StdEncoding.EncodeToString([]byte(text)) + sentinelClose
	}
	return text
}

// DecodeHeader undoes [EncodeHeader], and reports whether value is well formed.
func DecodeHeader(value string) (text string, ok bool) {
	encoded, opens := strings.CutPrefix(value, sentinelOpen)
	encoded, closes := strings.CutSuffix(encoded, sentinelClose)
	if !opens || !closes {
		return value, !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r > '~' })
	}
	decoded, err := base64.StdEncoding.Strict().DecodeString(encoded)
	return string(decoded), err == nil
}

// maxMirrorDepth bounds the work that a deep schema can cause.
const maxMirrorDepth = 32

// MirroredArguments returns each Mcp-Param header that a tool's schema names,
// with its argument. That is nil if the header must be left out.
func MirroredArguments(schema, arguments jsontext.Value) map[string]jsontext.Value {
	mirrored := map[string]jsontext.Value{}
	mirror(mirrored, schema, arguments, maxMirrorDepth)
	return mirrored
}

func mirror(mirrored map[string]jsontext.Value, schema, arguments jsontext.Value, depth int) {
	if depth == 0 || !bytes.Contains(schema, []byte(mirrorKeyword)) {
		return
	}
	given := jsonrpc.Members(arguments)
	for name, property := range jsonrpc.Members(jsonrpc.Members(schema)["properties"]) {
		value, suffix := given[name], jsonrpc.Text(jsonrpc.Members(property)[mirrorKeyword])
		if suffix == "" {
			mirror(mirrored, property, value, depth-1)
			continue
		}
		if kind := value.Kind(); kind == 'n' || kind == '{' || kind == '[' {
			value = nil
		}
		mirrored[http.CanonicalHeaderKey("Mcp-Param-"+suffix)] = value
	}
}

const mirrorKeyword = "x-mcp-header"

var headerToken = lazy.Regexp("^[!#$%&'*+.^_`|~0-9A-Za-z-]+$")

// CheckMirrors reports an x-mcp-header for which a client over HTTP must leave the tool out.
func CheckMirrors(schema jsontext.Value) error {
	return checkMirrors(schema, map[string]bool{}, true)
}

// checkMirrors is told whether only "properties" leads to the schema.
func checkMirrors(schema jsontext.Value, seen map[string]bool, reachable bool) (err error) {
	if !jsonrpc.MayName(schema, mirrorKeyword) {
		return nil
	}
	for _, element := range jsonrpc.Elements(schema) {
		err = cmp.Or(err, checkMirrors(element, seen, false))
	}
	members := jsonrpc.Members(schema)
	for keyword, value := range members {
		switch keyword {
		case mirrorKeyword:
			err = cmp.Or(err, checkMirror(jsonrpc.Text(value), jsonrpc.Text(members["type"]), seen, reachable))
		case "const", "default", "enum", "examples": // these hold data
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions": // these hold names
			for _, named := range jsonrpc.Members(value) {
				err = cmp.Or(err, checkMirrors(named, seen, reachable && keyword == "properties"))
			}
		default:
			err = cmp.Or(err, checkMirrors(value, seen, false))
		}
	}
	return err
}

func checkMirror(name, typeName string, seen map[string]bool, reachable bool) error {
	switch {
	case !headerToken().MatchString(name):
		return errors.New("an x-mcp-header is not a header's name")
	case seen[strings.ToLower(name)]:
		return errors.New("an x-mcp-header is repeated")
	case !reachable || !slices.Contains([]string{"string", "integer", "boolean"}, typeName):
		return errors.New("an x-mcp-header is not on a plain property that is a string, an integer or a boolean")
	}
	seen[strings.ToLower(name)] = true
	return nil
}

// HeaderText returns an argument as its header spells it, before [EncodeHeader].
func HeaderText(argument jsontext.Value) string {
	if argument.Kind() == '"' {
		return jsonrpc.Text(argument)
	}
	return jsonrpc.Key(argument)
}
