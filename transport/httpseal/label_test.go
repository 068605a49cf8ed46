package httpseal_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/httpseal"
)

// labelling adds each label from a goroutine of its own, after writing.
func labelling(labels ...lattice.Label) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "hello")
		var group sync.WaitGroup
		for _, label := range labels {
			group.Go(func() { httpseal.AddLabel(r.Context(), label) })
		}
		group.Wait()
	}
}

func TestLabelsOnlyGoUp(t *testing.T) {
	r := newRig(t)
	both := testfleet.Tainted("mail", "web")
	recovering := func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			defer func() { _ = recover() }()
			next(w, r)
		}
	}
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    lattice.Label
	}{
		"fixed":               {r.fixed(web, labelling()), web},
		"fixed clean":         {r.fixed(clean, labelling()), clean},
		"fixed, raised":       {r.fixed(web, labelling(mail)), both},
		"fixed, not lowered":  {r.fixed(web, labelling(clean)), web},
		"fixed and unset":     {r.fixed(lattice.Label{}, labelling(clean)), top},
		"none set":            {r.perResponse(labelling()), top},
		"clean set":           {r.perResponse(labelling(clean)), clean},
		"several set":         {r.perResponse(labelling(web, clean, mail)), both},
		"a zero label set":    {r.perResponse(labelling(web, lattice.Label{})), top},
		"behind a time-out":   {r.perResponse(http.TimeoutHandler(labelling(web), time.Minute, "").ServeHTTP), web},
		"nested, both fixed":  {r.fixed(web, r.fixed(mail, labelling())), both},
		"nested, set":         {r.fixed(web, r.perResponse(labelling(mail))), both},
		"nested, none set":    {r.fixed(clean, r.perResponse(labelling())), top},
		"nested, inner fixed": {r.perResponse(r.fixed(mail, labelling())), mail},
		"nested, unfinished": {r.fixed(clean, recovering(r.perResponse(func(w http.ResponseWriter, r *http.Request) {
			labelling(clean)(w, r)
			panic("before the second label")
		}))), top},
	} {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t, verifier: r.verifier}
			address := r.serve(test.handler)
			r.signed(test.want, 200, "hello")(r.get(address))
			if plain := r.raw(r.request("GET", address, "")); plain.body != "hello" {
				t.Errorf("without a nonce: %q", plain.body)
			}
		})
	}
}

func TestALabelBelongsToOneResponse(t *testing.T) {
	r := newRig(t)
	address := r.serve(r.perResponse(func(_ http.ResponseWriter, request *http.Request) {
		if tag := request.URL.RawQuery; tag != "" {
			httpseal.AddLabel(request.Context(), testfleet.Tainted(tag))
		}
	}))
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			tag := fmt.Sprint("tag", i)
			labelled, _ := r.get(address + "?" + tag)
			unlabelled, _ := r.get(address)
			if labelled.Label() != testfleet.Tainted(tag) || !unlabelled.Label().IsTop() {
				t.Errorf("%s: got %v, then %v", tag, labelled.Label(), unlabelled.Label())
			}
		})
	}
	group.Wait()
}
