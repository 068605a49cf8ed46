package trust_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/verify"
)

// A slowHost stands in for the network, so that these tests can run the real
// defaults on synctest's clock.
type slowHost struct {
	file    atomic.Pointer[[]byte]
	delay   atomic.Int64
	fetches atomic.Int64
}

func (h *slowHost) RoundTrip(request *http.Request) (*http.Response, error) {
	h.fetches.Add(1)
	file := *h.file.Load()
	select {
	case <-time.After(time.Duration(h.delay.Load())):
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(file))}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func (h *slowHost) publish(f *forge) { h.file.Store(new(f.file())) }

func (h *slowHost) config(f *forge) trust.Config {
	h.publish(f)
	return trust.Config{
		Location: "https://localhost/trust.json", Pin: f.pin(), Memory: trust.ForgetOnRestart(),
		Client: &http.Client{Transport: h},
	}
}

func noKeys() *forge { return newForge().set("version", 4).set("keys", []object{}) }

func TestRefreshesEachMinuteUntilClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var host slowHost
		var heard atomic.Int64
		config := host.config(newForge())
		config.OnError = func(error) { heard.Add(1) }
		watcher := watch(t, config)
		host.publish(withRecords().set("version", 6))
		time.Sleep(61 * time.Second)
		err := verdict(t, watcher, start)
		if !errors.Is(err, verify.Revoked) || host.fetches.Load() != 2 || heard.Load() != 0 {
			t.Errorf("got %v after %d fetches", err, host.fetches.Load())
		}
		host.publish(newForge())
		time.Sleep(time.Minute)
		watcher.Close()
		time.Sleep(time.Hour)
		if host.fetches.Load() != 3 || heard.Load() != 1 || version(watcher.Recheck(t.Context())) != 6 {
			t.Errorf("%d fetches and %d errors", host.fetches.Load(), heard.Load())
		}
	})
}

func TestAFloodOfUnknownKeysCausesFewFetches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var host slowHost
		watcher, end := watch(t, host.config(noKeys())), time.Now().Add(29*time.Second)
		var flood sync.WaitGroup
		for ; time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
			flood.Go(func() {
				if err := verdict(t, watcher, start); !errors.Is(err, verify.UnknownKey) {
					t.Error(err)
				}
			})
		}
		flood.Wait()
		if fetches := host.fetches.Load() - 1; fetches != 10 {
			t.Errorf("%d fetches in 30 seconds, want 10", fetches)
		}
	})
}

func TestAKeyPublishedDuringAFetchLosesNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var host slowHost
		watcher := watch(t, host.config(noKeys()))
		host.delay.Store(int64(time.Second))
		time.Sleep(time.Minute + time.Millisecond) // the next fetch has left, and will bring the old file
		host.publish(newForge())
		if err := verdict(t, watcher, start); err != nil {
			t.Error(err)
		}
	})
}

func TestAHungHostHoldsNobodyLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var host slowHost
		watcher := watch(t, host.config(noKeys()))
		host.delay.Store(int64(time.Hour))
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, test := range []struct {
			ctx  context.Context
			want time.Duration
		}{{impatient, time.Second}, {t.Context(), 6 * time.Second}} {
			began := time.Now()
			if bundle := watcher.Recheck(test.ctx); version(bundle) != 4 || time.Since(began) != test.want {
				t.Errorf("waited %s, want %s", time.Since(began), test.want)
			}
		}
		time.Sleep(30 * time.Second)
		if err := watcher.Err(); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
	})
}

func TestTrustReturnsSoonAfterTheMemoryDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var host slowHost
		var down atomic.Bool
		config := host.config(newForge())
		memory := config.Memory
		config.Memory = memoryFunc(func(ctx context.Context, update func([]byte) ([]byte, error)) error {
			if down.Load() {
				return errors.New("down")
			}
			return memory.UpdateTrust(ctx, config.Pin, update)
		})
		watcher := watch(t, config)
		down.Store(true)
		time.Sleep(61 * time.Second)
		during := watcher.Bundle()
		down.Store(false)
		time.Sleep(3 * time.Second)
		if during != nil || watcher.Bundle() == nil {
			t.Errorf("during the failure %v, and after it %v", during, watcher.Bundle())
		}
	})
}

func TestClosingDuringAFetchIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var host slowHost
		config := host.config(newForge())
		config.OnError = func(err error) { t.Error(err) }
		watcher := watch(t, config)
		host.delay.Store(int64(time.Hour))
		time.Sleep(61 * time.Second)
		if watcher.Close(); host.fetches.Load() != 2 || watcher.Bundle() == nil {
			t.Errorf("after %d fetches, the bundle is %v", host.fetches.Load(), watcher.Bundle())
		}
	})
}

func expiringIn(life time.Duration, version int) *forge {
	return newForge().set("version", version).set("issued", time.Now().UTC()).set("expires", time.Now().Add(life).UTC())
}

func TestARenewalIsFetchedSoonAfterExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var host slowHost
		watcher := watch(t, host.config(expiringIn(10*time.Second, 5)))
		time.Sleep(20 * time.Second)
		host.publish(expiringIn(time.Hour, 6))
		time.Sleep(4 * time.Second)
		if !watcher.Bundle().Fresh(time.Now()) {
			t.Error("the expired bundle is still in use")
		}
	})
}

func TestAResultWaitsForARenewalThatIsPublished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var host slowHost
		watcher := watch(t, host.config(newForge()))
		host.publish(newForge().set("version", 6).set("expires", start.Add(2*time.Hour)))
		if err := verdict(t, watcher, start.Add(time.Hour)); errors.Is(err, verify.StaleTrust) {
			t.Error(err)
		}
	})
}

func TestAHungHostDelaysAStartOnlyIfNoFreshFileIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var host slowHost
		config := host.config(expiringIn(time.Hour, 5))
		watch(t, config).Close()
		host.delay.Store(int64(10 * time.Second))
		host.publish(expiringIn(time.Hour, 6))
		began := time.Now()
		watcher := watch(t, config)
		if time.Since(began) != 2*time.Second || version(watcher) != 5 || watcher.Err() == nil {
			t.Errorf("bundle %d after %s, with error %v", version(watcher), time.Since(began), watcher.Err())
		}
		if time.Sleep(14 * time.Second); version(watcher) != 6 {
			t.Error("the slow host was not asked again at once")
		}
		watcher.Close()
		time.Sleep(time.Hour)
		host.publish(expiringIn(time.Hour, 7))
		if watcher := watch(t, config); version(watcher) != 7 {
			t.Errorf("with an expired file kept, the start did not wait: %v", watcher.Err())
		}
	})
}

// oneTagHost gives every file the same ETag, as a host does that tags by size and a fixed time.
type oneTagHost struct{ slowHost }

func (h *oneTagHost) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("If-None-Match") != "" {
		return &http.Response{StatusCode: http.StatusNotModified, Body: http.NoBody}, nil
	}
	response, err := h.slowHost.RoundTrip(request)
	response.Header = http.Header{"Etag": {`"1"`}}
	return response, err
}

func TestARenewalWithAnUnchangedETagIsNotMissed(t *testing.T) {
	for life, within := range map[time.Duration]time.Duration{
		time.Hour: 11 * time.Minute, 90 * time.Second: 89 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			var host oneTagHost
			config := host.config(expiringIn(life, 5))
			config.Client.Transport = &host
			watcher := watch(t, config)
			host.publish(expiringIn(2*time.Hour, 6))
			if time.Sleep(within); version(watcher) != 6 {
				t.Errorf("a file that lives %s was not replaced in %s", life, within)
			}
		})
	}
}
