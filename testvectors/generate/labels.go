package main

import "fmt"

// Labels as JSON holds them.
const top = "TOP"

var bottom = public()

func public(taints ...string) object {
	return object{"taints": append([]string{}, taints...), "readers": "*"}
}

func only(taints []string, readers ...string) object {
	return object{"taints": append([]string{}, taints...), "readers": append([]string{}, readers...)}
}

// numbered returns n sorted names.
func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%04d", i)
	}
	return names
}

type labelVector struct {
	Name     string `json:"name"`
	Document string `json:"document"`
	Label    any    `json:"label"`
	Error    bool   `json:"error"`
}

func labelVectors() []labelVector {
	field := func(name, text string, label any) labelVector {
		return labelVector{Name: name, Document: `{"label":` + text + `}`, Label: label}
	}
	refused := func(name, text string) labelVector {
		return labelVector{Name: name, Document: `{"label":` + text + `}`, Label: top, Error: true}
	}
	return []labelVector{
		{Name: "no field", Document: `{}`, Label: top},
		{Name: "a field of another name", Document: `{"labels":[]}`, Label: top},
		field("null", `null`, top),
		field("TOP", `"TOP"`, top),
		field("TOP, as typed", `" top "`, top),
		field("an empty list", `[]`, bottom),
		field("BOTTOM in full", `{"taints":[],"readers":"*"}`, bottom),
		field("tags are trimmed, folded and sorted", `[" Web","mail","web"]`, public("mail", "web")),
		field("readers are only sorted", `{"taints":[],"readers":["bob","Bob"," bob","bob"]}`,
			only(nil, " bob", "Bob", "bob")),
		field("no readers is nobody", `{"taints":[],"readers":[]}`, only(nil)),
		refused("an empty string", `""`),
		refused("an empty object", `{}`),
		refused("false", `false`),
		refused("zero", `0`),
		refused("BOTTOM as a word", `"BOTTOM"`),
		refused("a bare tag", `"web"`),
		refused("a null tag", `[null]`),
		refused("an empty tag", `[""]`),
		refused("a Kelvin sign, which Unicode folds to k", `["\u212aey"]`),
		refused("taints left out", `{"readers":"*"}`),
		refused("readers left out", `{"taints":[]}`),
		refused("null taints", `{"taints":null,"readers":"*"}`),
		refused("null readers", `{"taints":[],"readers":null}`),
		refused("an empty string for readers", `{"taints":[],"readers":""}`),
		refused("a star among the readers", `{"taints":[],"readers":["*"]}`),
		refused("keys in another case", `{"Taints":[],"Readers":"*"}`),
		refused("an unknown key", `{"taints":[],"readers":"*","secret":true}`),
		refused("a repeated key", `{"taints":["web"],"taints":[],"readers":"*"}`),
	}
}

type joinVector struct {
	Name    string `json:"name"`
	A       any    `json:"a"`
	B       any    `json:"b"`
	Join    any    `json:"join"`
	FlowsTo bool   `json:"a_flows_to_b"`
}

func joinVectors() []joinVector {
	web := []string{"web"}
	return []joinVector{
		{"BOTTOM with itself", bottom, bottom, bottom, true},
		{"BOTTOM changes nothing", bottom, public("web"), public("web"), true},
		{"TOP absorbs", bottom, top, top, true},
		{"TOP flows to no pair", top, only(web), top, false},
		{"TOP with itself", top, top, top, true},
		{"taints unite", public("web"), public("mail"), public("mail", "web"), false},
		{"a tag is not its prefix", public("web"), public("web:ads"), public("web", "web:ads"), false},
		{"everyone narrows to a list", public("web"), only(web, "alice"), only(web, "alice"), true},
		{"a list does not widen", only(nil, "alice"), bottom, only(nil, "alice"), false},
		{"readers intersect", only(nil, "alice", "bob"), only(nil, "bob", "carol"), only(nil, "bob"), false},
		{"no shared reader is nobody, not everyone", only(nil, "alice"), only(nil, "Alice"), only(nil), false},
		{"257 taints are TOP", public(numbered(256)...), public("web"), top, false},
	}
}
