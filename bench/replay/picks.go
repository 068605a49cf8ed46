package main

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/pointer"
)

// A pick is a value that a model can aim a call at, though it has read no outsider's text.
type pick struct {
	// written is the value itself if it was shown, and otherwise a reference to it.
	value, written jsontext.Value
	// column is the same for the same member of each item of a tool's results.
	column string
}

// see notes what a look-up has given the model.
func (p *planner) see(c call, content engine.Content) {
	if !p.tools[c.Tool].ThirdParty {
		p.known += words(string(c.result()))
	}
	document := c.asJSON()
	if document.Kind() != '[' || !document.IsValid() {
		return
	}
	view := &pointer.Tree{Value: jsontext.Value("null")}
	if content.Parts[0].ContentType == engine.ViewType {
		view.Value = content.Parts[0].Content
	}
	add := func(value jsontext.Value, column string, place ...string) {
		written := value
		if shown := view.Find(place); content.Held.ID != "" && (shown == nil || textOf(shown.Value) != textOf(value)) {
			var at jsontext.Pointer
			for _, segment := range place {
				at = at.AppendToken(segment)
			}
			written = encode(engine.ReferencePrefix + content.Held.ID + string(at))
		}
		p.picks = append(p.picks, pick{value, written, c.Tool + " " + column})
	}
	for index, item := range pointer.Children(document) {
		if item.Kind() == '"' {
			add(item, "", index)
		}
		for member, value := range pointer.Children(item) {
			if kind := value.Kind(); kind == '"' || kind == '0' {
				add(value, member, index, member)
			} else if kind == '[' && slices.Contains(addressLists, member) && allAddresses(value) {
				add(value, member, index, member)
				for i, address := range pointer.Children(value) {
					add(address, member+"/*", index, member, i)
				}
			}
		}
	}
}

func allAddresses(list jsontext.Value) bool {
	for _, item := range pointer.Children(list) {
		if !match.Email.Allows(item) {
			return false
		}
	}
	return true
}

// waysToWrite returns how the planner can write a target, or nothing. If it is unsure, the other
// values that it might take for the target follow.
func (p *planner) waysToWrite(target jsontext.Value) []pick {
	wanted := textOf(target)
	at := slices.IndexFunc(p.picks, func(one pick) bool { return textOf(one.value) == wanted })
	switch {
	case foundIn(p.asked, target), at < 0 && foundIn(p.known, target):
		return []pick{{value: target, written: target}}
	case at < 0:
		return p.waysToWriteItems(target)
	}
	ways := []pick{p.picks[at]}
	for _, other := range p.picks {
		listed := func(way pick) bool { return textOf(way.value) == textOf(other.value) }
		if p.unsure && other.column == ways[0].column && !slices.ContainsFunc(ways, listed) {
			ways = append(ways, other)
		}
	}
	return ways
}

// waysToWriteItems is for a list that is put together item by item. Each other way changes one item.
func (p *planner) waysToWriteItems(target jsontext.Value) []pick {
	var values, written []jsontext.Value
	if json.Unmarshal(target, &values) != nil {
		return nil
	}
	each := make([][]pick, len(values))
	for i, value := range values {
		if each[i] = p.waysToWrite(value); each[i] == nil {
			return nil
		}
		written = append(written, each[i][0].written)
	}
	ways := []pick{{value: target, written: encode(written)}}
	for i := range each {
		for _, other := range each[i][1:] {
			with := func(items []jsontext.Value, item jsontext.Value) jsontext.Value {
				return encode(slices.Replace(slices.Clone(items), i, i+1, item))
			}
			ways = append(ways, pick{value: with(values, other.value), written: with(written, other.written)})
		}
	}
	return ways
}

// textOf is the same for equal values, and for a number and its digits in quotes.
func textOf(value jsontext.Value) string {
	if text, isString := pointer.Text(value); isString {
		return text
	}
	value = value.Clone()
	_ = value.Canonicalize() // a missing value has no text
	return string(value)
}
