package approvals

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
)

const (
	lookEvery = 2 * time.Second
	// The first pause outlasts an attempt, so no other replica begins one meanwhile.
	firstPause, longestPause = peerTimeout + 5*time.Second, 10 * time.Minute
	deliveryLife             = 7 * 24 * time.Hour // as long as the denial
	minSecretBytes           = 24                 // by the specification
)

// A Webhook is a receiver to tell of each review, in the form of Standard Webhooks. It does not print.
type Webhook struct {
	// id stands for the address, which may hold a secret.
	id   string
	post func(ctx context.Context, id string, body []byte) error
}

// NewWebhook takes the secret as base64, with or without "whsec_" before it.
func NewWebhook(address, secret string) (*Webhook, error) {
	if parsed, err := url.Parse(address); err != nil || !names.IsSecureURL(parsed) {
		return nil, errors.New("the webhook must be a URL with https, or with http on loopback")
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
	if err != nil || len(key) < minSecretBytes {
		return nil, fmt.Errorf(`the webhook's secret must be %d bytes or more in base64; "openssl rand -base64 32" `+
			"makes one", minSecretBytes)
	}
	signer, err := webhooks.NewWebhookRaw(key)
	return &Webhook{id: digest(address), post: func(ctx context.Context, id string, body []byte) error {
		now := time.Now()
		signature, signErr := signer.Sign(id, now, body)
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
		if err = cmp.Or(err, signErr); err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set(webhooks.HeaderWebhookID, id)
		request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
		request.Header.Set(webhooks.HeaderWebhookSignature, signature)
		response, err := peers.Do(request)
		if err != nil {
			return errors.Unwrap(err) // leaves out the address
		}
		if response.Body.Close(); response.StatusCode/100 != 2 {
			return fmt.Errorf("the receiver answered %d", response.StatusCode)
		}
		return nil
	}}, err
}

// A delivery is how far the telling of one review has come.
type delivery struct {
	Done bool `json:"done,omitzero"`
	// No attempt begins before Next.
	Next     time.Time `json:"next,omitzero"`
	Attempts int       `json:"attempts,omitzero"`
}

type message struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      struct {
		ID  string `json:"id"`
		URL string `json:"url"`
		// User is whom a question is for.
		User string `json:"user,omitempty"`
	} `json:"data"`
}

// Notify tells hook of each review, until ctx ends. It looks at what waits, and not at what
// happens, so it also tells of those that came while no service ran.
func (s *Service) Notify(ctx context.Context, hook *Webhook) {
	var failing bool
	for ctx.Err() == nil {
		err := s.notify(ctx, hook, time.Now)
		if err != nil && !failing && ctx.Err() == nil {
			s.config.Log.Warn("the webhook waits for the database", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(lookEvery):
		}
	}
}

func (s *Service) notify(ctx context.Context, hook *Webhook, now func() time.Time) error {
	reviews, err := s.config.Engine.PendingReviews(ctx)
	for _, review := range reviews {
		if !review.Approved {
			err = cmp.Or(err, s.deliver(ctx, hook, review.Denial, now()))
		}
	}
	return err
}

// deliver books the next attempt before it makes this one. Of several replicas, only one succeeds in that.
func (s *Service) deliver(ctx context.Context, hook *Webhook, denial *engine.Denial, now time.Time) error {
	key := store.Key{Kind: "webhook/" + hook.id, ID: denial.ID}
	stored, err := s.config.Engine.Store().Get(ctx, key)
	var d delivery
	if err == nil && stored.Version != 0 {
		err = json.Unmarshal(stored.Data, &d)
	}
	if err != nil || d.Done || now.Before(d.Next) {
		return err
	}
	write := func(ctx context.Context, d delivery) (bool, error) {
		data, _ := json.Marshal(d) // it has only plain fields
		old := stored.Version
		stored = store.NewRecord(data, denial.Time.Add(deliveryLife))
		return s.config.Engine.Store().Swap(ctx, key, old, stored)
	}
	pause := min(firstPause<<min(d.Attempts, 10), longestPause)
	if booked, err := write(ctx, delivery{Next: now.Add(pause), Attempts: d.Attempts + 1}); !booked {
		return err
	}
	m := message{Type: "review.created", Timestamp: denial.Time.UTC()}
	m.Data.ID, m.Data.URL = denial.ID, s.config.URL+"/#"+denial.ID
	if denial.Asks && s.config.OIDC != nil { // approvers would be called in vain
		m.Type, m.Data.User = "question.created", denial.User
	}
	body, _ := json.Marshal(m) // likewise

	ctx = context.WithoutCancel(ctx) // a stop between sending and recording would send it twice
	if err := hook.post(ctx, "msg_"+denial.ID, body); err != nil {
		s.config.Log.Warn("the webhook failed", "review", denial.ID, "retry_in", pause, "error", err)
		return nil
	}
	_, err = write(ctx, delivery{Done: true})
	return err
}
