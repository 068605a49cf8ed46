package policy

import (
	"maps"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
)

// sinkKeys are those that an entry and its cases may both have.
func sinkKeys(sink *engine.Sink) fields {
	return fields{
		"tolerates":    into(&sink.Tolerates, readCeiling),
		"audience":     into(&sink.Audience, readAudience),
		"recipients":   into(&sink.Recipients, listOf(checkListedArgument)),
		"arguments":    into(&sink.Arguments, table(checkArgumentName, readArgumentRule)),
		"closed":       into(&sink.Closed, readBool),
		"deny":         into(&sink.Deny, readBool),
		"seal_request": into(&sink.SealRequest, readBool),
		"plannable":    into(&sink.Plannable, readBool),
		"repeatable":   into(&sink.Repeatable, readBool),
		"hold":         holdInto(&sink.Hold, &sink.HoldAuto),
		"on_deny":      onDenyInto(sink),
	}
}

// sinkStoreKeys are those that only an entry may have.
func sinkStoreKeys(sink *engine.Sink) fields {
	return fields{
		"store":         into(&sink.Store, readTag),
		"reads_store":   into(&sink.ReadsStore, readTag),
		"acts_on_store": into(&sink.ActsOnStore, readTag),
		"writes":        into(&sink.Writes, readWrites),
		"entries":       into(&sink.Entries, listOf(checkListedArgument)),
		"scope":         into(&sink.Scope, listOf(checkListedArgument)),
		"names_only":    into(&sink.NamesOnly, readBool),
		"files_only":    into(&sink.FilesOnly, readBool),
		"literal_paths": into(&sink.LiteralPaths, readBool),
		"root":          into(&sink.Root, node.text),
	}
}

func readSink(n node) (sink engine.Sink, err error) {
	var cases []node
	keys := sinkKeys(&sink)
	maps.Copy(keys, sinkStoreKeys(&sink))
	keys["cases"] = into(&cases, node.elements)
	if err := n.fields(keys); err != nil {
		return sink, err
	}
	entry := sink
	for _, element := range cases {
		c := rule.SinkCase{Sink: entry}
		if err := readCase(element, &c.When, sinkKeys(&c.Sink), sinkStoreKeys(&c.Sink)); err != nil {
			return sink, err
		}
		sink.Cases = append(sink.Cases, c)
	}
	return sink, nil
}

// readCase reads the keys of a case over a copy of its entry.
func readCase(n node, when *match.When, keys, storeKeys fields) error {
	keys["when"] = into(when, readWhen)
	err := n.entries(func(name string, key, _ node) error {
		if storeKeys[name] != nil {
			return key.errorf("a case cannot set %s; give it to the entry", name)
		}
		return nil
	})
	if err == nil {
		err = n.fields(keys)
	}
	if err == nil && *when == nil {
		err = n.errorf("a case needs a when")
	}
	return err
}

func onDenyInto(sink *engine.Sink) func(node) error {
	return func(n node) error {
		word, err := oneWord(map[string]string{"deny": "", "review": "review", "ask": "ask"})(n)
		sink.Review, sink.Ask = word == "review", word == "ask"
		return err
	}
}

func holdInto(all, auto *bool) func(node) error {
	return func(n node) error {
		word, err := oneWord(map[string]string{"true": "all", "auto": "auto", "false": ""})(n)
		*all, *auto = word == "all", word == "auto"
		return err
	}
}

func readAudience(n node) (rule.Audience, error) {
	readers, err := listOf(names.CheckReader)(n)
	if err != nil {
		return rule.Audience{}, err
	}
	return engine.SeenBy(readers...), nil
}
