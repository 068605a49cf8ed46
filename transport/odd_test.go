package transport

import (
	"fmt"
	"strings"
	"testing"
)

// Each of these makes an official client refuse the whole list, if it is passed on as it is.
var oddMembers = []string{
	`"inputSchema":{"type":"object","properties":[]}`,
	`"inputSchema":{"type":"object","properties":{"a":true,"b":"string"},"required":null}`,
	`"annotations":null,"icons":{},"execution":{"taskSupport":"no"},"_meta":1`,
	`"annotations":{"title":1,"readOnlyHint":"true"}`,
	`"outputSchema":null`,
	`"outputSchema":{"type":"array"}`,
}

var oddOutputs = []string{
	`{"type":"int"}`, `{"enum":[]}`, `{"required":true}`, `{"exclusiveMinimum":true}`, `{"items":5}`, `{"anyOf":{}}`,
	`{"nullable":true}`, `{"type":"null","nullable":false}`, `{"type":[],"nullable":true}`, `{"formatMaximum":"a"}`,
	`{"dependencies":5}`, `{"dependencies":{"b":{"type":"int"}}}`,

	`{"id":"a"}`, `{"x":{"$id":"a"},"y":{"$id":"a","type":"string"}}`, `{"$anchor":"1 "}`, `{"$dynamicAnchor":"1 "}`,
	`{"$ref":"#/$defs/gone"}`, `{"$ref":"https://schemas.test/a"}`, `{"$ref":"#/properties/a"}`,
	`{"anyOf":[{}],"$ref":"#/properties/a/anyOf/x/0"}`, `{"default":{"type":"int"},"$ref":"#/properties/a/default"}`,
	`{"$defs":{"a%":{}},"$ref":"#/properties/a/$defs/a%"}`, `{"$defs":{"a#":{}},"$ref":"#/properties/a/$defs/a#"}`,

	`{"pattern":"("}`, `{"pattern":"(?P<n>a)"}`, `{"pattern":"(?i)a"}`, `{"pattern":"a\\Z"}`, `{"pattern":"\\_\\-"}`,
	`{"pattern":"[\\w-.]"}`, `{"pattern":"a{"}`, `{"patternProperties":{"\\A":{}}}`,
}

var soundOutputs = []string{
	`{"$ref":"#"}`, `{"$defs":{"a/b":{"anyOf":[{}]}},"$ref":"#/properties/a/$defs/a~1b/anyOf/0"}`,
	`{"pattern":"^(?!\\.)[\\w.\\-]+@[a-z-]{2,}\\.\\p{L}\\u00e9$"}`, `{"type":["string","null"],"format":"uri"}`,
	`{"dependencies":{"b":["c"]},"default":{"id":1},"type":"object","nullable":true}`,
	`{"discriminator":{"propertyName":"kind","mapping":{"id":"#/$defs/Id"}}}`,
}

func TestOddToolsSpoilNoOfficialClientsList(t *testing.T) {
	t.Parallel()
	s, members := newSite(t), oddMembers
	for _, property := range append(oddOutputs, soundOutputs...) {
		members = append(members, `"outputSchema":{"type":"object","properties":{"a":`+property+`}}`)
	}
	var tools []string
	for i, member := range members {
		if !strings.Contains(member, "inputSchema") {
			member += `,"inputSchema":{"type":"object"}`
		}
		tools = append(tools, fmt.Sprintf(`{"name":"t%d",%s}`, i, member))
	}
	// The server has no capabilities, so it is listed from the lock alone.
	s.deploy(map[string]entry{"odd": s.npm("memory")}, "")
	s.write("mcp.lock.json", `{"version":1,"servers":{"odd":{"tools":[`+strings.Join(tools, ",")+`]}}}`)
	for client := range officialClients {
		listing := plan{Client: client, Steps: []step{{"tools/list", []byte("{}")}}}
		got := s.follow(listing.over(s.gateway("--fresh-session"))).Outcomes[0]
		listed, _ := got["tools"].([]any)
		if len(listed) != len(tools) || strings.Count(fmt.Sprint(listed), "outputSchema") != len(soundOutputs) {
			t.Errorf("%s: got %v", client, got)
		}
	}
}
