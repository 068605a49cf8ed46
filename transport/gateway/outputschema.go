package gateway

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// anOutputSchema must also compile, since the TypeScript client compiles them all as it lists.
func anOutputSchema(value jsontext.Value) jsontext.Value {
	c := schemaCheck{targets: map[jsontext.Pointer]bool{}}
	if value = aSchema(value); value == nil || !c.compiles("", value) ||
		slices.ContainsFunc(c.references, func(to jsontext.Pointer) bool { return !c.targets[to] }) {
		return nil
	}
	return value
}

// maxSchemaPlace bounds the pointer to a subschema, in bytes, since each is kept.
const maxSchemaPlace = 1024

// A schemaCheck visits one schema.
type schemaCheck struct {
	// targets holds the places that a $ref may name: the subschemas that have been
	// checked, and that have no $ref of their own, which could make a loop.
	targets    map[jsontext.Pointer]bool
	references []jsontext.Pointer
}

func (c *schemaCheck) compiles(at jsontext.Pointer, schema jsontext.Value) bool {
	if schema.Kind() != '{' || len(at) > maxSchemaPlace {
		return aBoolean(schema) != nil
	}
	members := jsonrpc.Members(schema)
	c.targets[at] = members["$ref"] == nil
	for name, value := range members {
		if !c.keywordFits(at.AppendToken(name), name, value) {
			return false
		}
	}
	if nullable := members["nullable"]; nullable != nil {
		types := string(members["type"])
		return strings.Contains(types, `"`) && (jsonrpc.IsTrue(nullable) || !strings.Contains(types, "null"))
	}
	return true
}

func (c *schemaCheck) keywordFits(at jsontext.Pointer, name string, value jsontext.Value) bool {
	switch name {
	case "properties", "patternProperties", "$defs", "definitions", "dependencies":
		for key, schema := range jsonrpc.Members(value) {
			listsNames := name == "dependencies" && schema.Kind() == '['
			if name == "patternProperties" && foreignPattern(key) ||
				!listsNames && !c.compiles(at.AppendToken(key), schema) {
				return false
			}
		}
		return value.Kind() == '{'
	case "items", "additionalItems", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else":
		return c.compiles(at, value) || name == "items" && c.allCompile(at, value)
	case "anyOf", "oneOf", "allOf", "prefixItems":
		return c.allCompile(at, value)
	case "$ref":
		to, local := strings.CutPrefix(jsonrpc.Text(value), "#")
		c.references = append(c.references, jsontext.Pointer(to))
		return local && !strings.ContainsAny(to, "%#") // a client would read these as part of a URL
	}
	return plainKeywordFits(name, value)
}

func (c *schemaCheck) allCompile(at jsontext.Pointer, list jsontext.Value) bool {
	for i, schema := range jsonrpc.Elements(list) {
		if !c.compiles(at.AppendToken(strconv.Itoa(i)), schema) {
			return false
		}
	}
	return list.Kind() == '['
}

// plainKeywordFits checks a keyword that holds no subschema.
func plainKeywordFits(name string, value jsontext.Value) bool {
	notAType := func(v jsontext.Value) bool { return !jsonType.MatchString(jsonrpc.Text(v)) }
	switch name {
	case "type":
		return !notAType(value) || value.Kind() == '[' && !slices.ContainsFunc(jsonrpc.Elements(value), notAType)
	case "required":
		return value.Kind() == '['
	case "enum":
		return len(jsonrpc.Elements(value)) != 0
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return aNumber(value) != nil
	case "uniqueItems", "nullable":
		return aBoolean(value) != nil
	case "format":
		return aString(value) != nil
	case "pattern":
		return aString(value) != nil && !foreignPattern(jsonrpc.Text(value))
	case "default", "const":
		return true
	case "id", "$async", "formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum":
		return false
	}
	return !namesASchema(name, value)
}

// namesASchema reports whether a keyword gives a schema an id, or holds one that does.
// One validator holds all servers' schemas, so an id could replace another server's.
// It looks for ids even under the keywords that it does not know.
func namesASchema(name string, value jsontext.Value) bool {
	for inner, member := range jsonrpc.Members(value) {
		if namesASchema(inner, member) {
			return true
		}
	}
	return name == "$id" || name == "$anchor" || name == "$dynamicAnchor" ||
		slices.ContainsFunc(jsonrpc.Elements(value), func(item jsontext.Value) bool { return namesASchema("", item) })
}

// These tell the escapes and groups that JavaScript has from those that it lacks.
var (
	inJavaScript = lazy.Regexp(`^(?s:` + escapeInJavaScript + `|\[(` + escapeInJavaScript + `|\\-|[^\\\]])*\]|` +
		`\{\d+,?\d*\}|[^\\\[\]{}])*$`)
	notInJavaScript = lazy.Regexp(`\(\?[^:=!<]|\[[^\]]*\\[dDsSwW]-[^\]]`)
)

const escapeInJavaScript = `\\[$()*+./?\[\\\]^{|}bBdDsSwWfnrtv0-9kux]|\\[pP]\{[\w=]+\}`

// foreignPattern reports whether JavaScript would refuse a pattern, as it does many of Python's and Go's.
func foreignPattern(pattern string) bool {
	_, err := syntax.Parse(pattern, syntax.Perl)
	// Go lacks look-around, back-references and \u, which JavaScript has.
	if fault, failed := errors.AsType[*syntax.Error](err); failed && !slices.Contains([]syntax.ErrorCode{
		syntax.ErrInvalidPerlOp, syntax.ErrInvalidNamedCapture, syntax.ErrInvalidEscape, syntax.ErrInvalidRepeatSize,
	}, fault.Code) {
		return true
	}
	return !inJavaScript().MatchString(pattern) || notInJavaScript().MatchString(pattern)
}
