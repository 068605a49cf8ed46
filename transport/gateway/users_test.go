package gateway

import (
	"fmt"
	"io"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

func TestAUserIsShownOnlyTheirOwnRows(t *testing.T) {
	r, shop := newRig(t), script(t, "shop", toolNamed("search", `"outputSchema":{"type":"object"}`))
	r.pin(shop.Config).start("sinks: {shop/*: {tolerates: top}}\nsources: {shop/*: {label: [], readers_at: /result/*/owner}}")
	session, err := r.config.Engine.NewSession(t.Context(), "hers", engine.ForUser(engine.User{Name: "alice"}))
	r.fleet.Must(err)
	host := mcptest.Connect(t, func(in io.Reader, out io.Writer) error {
		return r.gateway.ServeStdio(t.Context(), session, in, out)
	})
	host.Ask("tools/list", "{}").Lacks("outputSchema")

	const hers, his = `{"owner":"alice","card":"1111"}`, `{"owner":"bob","card":"2222"}`
	const both, leftOut = `{"result":[` + hers + "," + his + `]}`, "some items were left out"
	block := func(text string) string { return fmt.Sprintf(`{"type":"text","text":%q}`, text) }
	for rest, want := range map[string][]string{
		`"result":{"content":[` + block(both) + `],"structuredContent":` + both + `,"_meta":{"a":"2222"}}`: {"1111", leftOut},
		`"result":{"content":[` + block(hers) + "," + block(his) + `],"structuredContent":` + both + `}`:   {"1111", leftOut},
		`"result":{"content":[` + block(`{"result":[`+hers+`]}`) + `],"structuredContent":` + both + `}`:   {"1111"},
		`"result":{"content":[` + block(both) + `],"structuredContent":` + both + `,"isError":true}`:       {"no-readers"},
		`"result":{"content":[` + block("card 2222") + `]}`:                                                {"no-readers"},
		`"error":{"code":1,"message":"card 2222"}`:                                                         {"no-readers"},
	} {
		shop.answer("tools/call", rest)
		host.CallWith("shop__search", "{}").Has(want...).Lacks("2222", "bob")
	}
	r.wantContext("hers", `{} for ["alice"]`)
}
