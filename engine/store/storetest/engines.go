package storetest

import (
	"errors"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/lattice"
)

func enginesShareSessions(p pair) {
	ctx, now := p.Context(), time.Now()
	var engines [2]*engine.Engine
	for n := range engines {
		var err error
		engines[n], err = engine.New(engine.Config{
			Store: p.either(n), SessionTTL: time.Hour, ValueTTL: time.Minute, Now: func() time.Time { return now },
			Policy: engine.Policy{Sinks: map[string]engine.Sink{"shell/exec": {}}},
		})
		p.must(err)
	}
	here, err := engines[0].NewSession(ctx, "chat")
	p.must(err)
	there := engines[1].Session("chat")
	calling := func(when string, want error) {
		p.Helper()
		if _, err := there.Egress(ctx, engine.Request{Tool: "shell/exec"}); !errors.Is(err, want) {
			p.Fatalf("a call %s gave %v, want %v", when, err, want)
		}
	}

	web := lattice.Must(lattice.Bottom().WithTaints("web"))
	page, err := there.Vouch(ctx, "web/fetch", web, engine.Part{Content: []byte("page")})
	p.must(err)
	calling("while the page is only held", nil)
	_, err = here.Read(ctx, page.ID)
	p.must(err)
	calling("after the other engine read the page", engine.Tainted)

	now = now.Add(2 * time.Minute)
	if _, err := here.Read(ctx, page.ID); !errors.Is(err, engine.UnknownValue) {
		p.Errorf("reading an expired value gave %v", err)
	}
	calling("after the page expired", engine.Tainted)

	now = now.Add(2 * time.Hour)
	calling("after the session expired", engine.Top)
	_, err = engines[0].NewSession(ctx, "chat")
	p.must(err)
	calling("after the session's name was used again", engine.Top)
}
