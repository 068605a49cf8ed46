package envelope_test

import (
	"crypto"
	"errors"
	"io"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

var errOutage = errors.New("the service is down")

// A service is a remote key that counts its requests.
type service struct {
	key      *keys.PrivateKey
	down     atomic.Bool
	requests atomic.Int32
}

func (s *service) Remote() bool             { return true }
func (s *service) Public() crypto.PublicKey { return s.key.Public() }

func (s *service) Sign(random io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if s.requests.Add(1); s.down.Load() {
		time.Sleep(10 * time.Second)
		return nil, errOutage
	}
	return s.key.Sign(random, message, opts)
}

func sealClean(sealer *envelope.Sealer, tool string) (envelope.Unverified, error) {
	sealed, err := sealer.Seal(envelope.Header{Tool: tool}, envelope.Part{Label: lattice.Bottom()})
	if err != nil {
		return envelope.Unverified{}, err
	}
	return envelope.Inspect(sealed)
}

func TestARemoteKeyDelegatesAndOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kms := &service{key: testfleet.Key(t)}
		var reported atomic.Int32
		sealer, err := envelope.NewSealer(kms, envelope.WithRenewalErrors(func(error) { reported.Add(1) }))
		if err != nil {
			t.Fatal(err)
		}
		sealAtOnce := func() envelope.Unverified {
			t.Helper()
			start := time.Now()
			u, err := sealClean(sealer, "web/fetch")
			if err != nil || time.Since(start) != 0 || u.Delegation == nil ||
				u.KeyID != kms.key.PublicKey().ID() || u.Delegation.Expires.Before(u.Expires) {
				t.Fatalf("after %v: %+v, %v", time.Since(start), u, err)
			}
			return u
		}
		first := sealAtOnce()
		if sealAtOnce(); kms.requests.Load() != 1 {
			t.Errorf("%d requests for two seals", kms.requests.Load())
		}

		time.Sleep(5*time.Hour + 19*time.Minute) // idle, and just short of a renewal
		kms.down.Store(true)
		for range 40 {
			time.Sleep(time.Minute)
			if sealAtOnce().SignedBy == first.SignedBy {
				t.Fatal("the key in memory was not replaced")
			}
		}
		if n := reported.Load(); n == 0 || n > 80 {
			t.Errorf("%d failures were reported in 40 minutes", n)
		}

		time.Sleep(10 * time.Minute)
		if _, err := sealClean(sealer, "web/fetch"); !errors.Is(err, errOutage) {
			t.Errorf("with an expired delegation: %v", err)
		}
		kms.down.Store(false)
		if _, err := sealClean(sealer, "web/fetch"); err != nil {
			t.Errorf("after the outage: %v", err)
		}
	})
}

func TestADroppedSealerStopsRenewing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kms := &service{key: testfleet.Key(t)}
		if _, err := envelope.NewSealer(kms); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		runtime.GC()
		if time.Sleep(time.Hour); kms.requests.Load() != 1 {
			t.Errorf("%d requests", kms.requests.Load())
		}
	})
}

func TestARemoteKeySignsByItselfIfAskedOrIfSealsOutliveADelegation(t *testing.T) {
	for _, option := range []envelope.Option{envelope.WithDelegateTTL(0), envelope.WithTTL(48 * time.Hour)} {
		sealer, err := envelope.NewSealer(&service{key: testfleet.Key(t)}, option)
		if u, sealErr := sealClean(sealer, "web/fetch"); err != nil || sealErr != nil || u.Delegation != nil {
			t.Errorf("%+v, %v, %v", u, err, sealErr)
		}
	}
}

func TestASealerRefusesADelegationThatDoesNotHold(t *testing.T) {
	fleet, pod, raised := testfleet.New(t), testfleet.Key(t), testfleet.Tainted("pod")
	grant, err := envelope.Delegate(t.Context(), testfleet.Key(t), pod.PublicKey(), envelope.Terms{
		Tools: []string{"web/*"}, Floor: raised, NotBefore: fleet.Now(), Expires: fleet.Now().Add(time.Hour),
	})
	fleet.Must(err)
	sealer := fleet.Sealer(pod, envelope.WithDelegation(grant))
	if u, err := sealClean(sealer, "web/fetch"); u.ClaimedLabel() != raised || u.ClaimedParts()[0].Label != raised {
		t.Errorf("a proxy would drop the delegation's floor: %v, %v", u.ClaimedLabel(), err)
	}
	_, otherKey := envelope.NewSealer(testfleet.Key(t), envelope.WithDelegation(grant))
	_, otherTool := sealClean(sealer, "mail/read")
	fleet.Advance(time.Hour)
	_, expired := sealClean(sealer, "web/fetch")
	for i, err := range []error{otherKey, otherTool, expired} {
		if !errors.Is(err, envelope.ErrDelegation) {
			t.Errorf("case %d: %v", i, err)
		}
	}
	if _, err := envelope.NewSealer(pod, envelope.WithDelegation(nil)); !errors.Is(err, envelope.ErrMalformed) {
		t.Errorf("a missing delegation: %v", err)
	}
}
