package serve

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/caller"
)

// A conversation is one request's handle on a session.
type conversation struct {
	*guard.Conversation
	engine *engine.Engine
	// life tells the session from others of its name. If it is empty, nothing is remembered.
	life    string
	expires time.Time
}

const hashedPrefix = "sha256:"

// sessionName maps a framework's id, which can be any text, to a name that no other id has. Each
// signed-in user has names of their own, so that none can take, reach or find another's.
func sessionName(ctx context.Context, id string) string {
	if user := caller.SignedIn(ctx); user != "" {
		return hashedPrefix + "user:" + envelope.DigestOf([]byte(user+"\n"+id)).String()
	}
	if names.CheckSession(id) == nil && !strings.HasPrefix(id, hashedPrefix) {
		return id
	}
	return hashedPrefix + envelope.DigestOf([]byte(id)).String()
}

var errUnnamed = invalid("the conversation has no name")

// isLost leaves out another user's session, which must be refused and not started afresh.
func isLost(err error) bool {
	return errors.Is(err, engine.UnknownSession) && !errors.Is(err, engine.ErrOtherUser)
}

// handle does not ask the database.
func (s *Server) handle(ctx context.Context, id string, reader bool) (conversation, error) {
	if id == "" {
		return conversation{}, errUnnamed
	}
	return conversation{Conversation: s.guards[reader].Resume(sessionName(ctx, id)), engine: s.engine}, nil
}

// find starts no session. If there is none, the conversation has no life, and its context is TOP.
func (s *Server) find(ctx context.Context, id string, reader bool) (conversation, error) {
	c, err := s.handle(ctx, id, reader)
	if err != nil {
		return c, err
	}
	if c.life, c.expires, err = c.Session().Life(ctx); isLost(err) {
		err = nil
	}
	return c, err
}

// enter finds or starts a conversation, and accounts for its history. Without one, it starts nothing.
func (s *Server) enter(ctx context.Context, id string, past *history, reader bool) (conversation, error) {
	c, err := s.find(ctx, id, reader)
	if err != nil || past == nil {
		return c, err
	}
	if past.Results == nil {
		return c, invalid("the history must list its results, even if it has none")
	}
	if c.life == "" {
		if past.Partial || len(past.Results) != 0 {
			_, err = c.Session().Fork(ctx, sessionName(ctx, id)) // the fork of a lost session is TOP from the start
		} else {
			_, err = s.engine.NewSession(ctx, sessionName(ctx, id))
		}
		if err != nil && !errors.Is(err, engine.ErrSessionExists) {
			return c, err
		}
		if c, err = s.find(ctx, id, reader); err != nil {
			return c, err
		}
	}
	return c, c.account(ctx, past)
}

func (s *Server) open(ctx context.Context, request openRequest) (openResponse, error) {
	if request.History == nil {
		return openResponse{}, invalid("open needs the history, even if that is empty")
	}
	c, err := s.enter(ctx, request.Conversation, request.History, false)
	if err != nil {
		return openResponse{}, err
	}
	return openResponse{Session: c.Session().Name(), Withheld: c.withheld(ctx, request.Hosted)}, nil
}

func (s *Server) admit(ctx context.Context, request admitRequest) (nothing, error) {
	origin := guard.PolicyName(request.Origin)
	if err := names.CheckTool(origin); err != nil {
		return nothing{}, invalid("origin: %v", err)
	}
	shown, err := parseDigest(request.SHA256)
	if err != nil && request.SHA256 != "" {
		return nothing{}, err
	}
	c, err := s.find(ctx, request.Conversation, false)
	if err != nil {
		return nothing{}, err
	}
	if c.life == "" { // input often comes before the first run
		if c, err = s.enter(ctx, request.Conversation, &history{Results: []pastResult{}}, false); err == nil {
			err = c.remember(ctx, startedBlind)
		}
		if err != nil {
			return nothing{}, err
		}
	}
	if request.Label != nil {
		err = c.Admit(ctx, origin, *request.Label, "")
	} else {
		_, err = c.Session().IngestSeen(ctx, origin, engine.Response{})
	}
	if errors.Is(err, engine.Unreadable) {
		return nothing{}, invalid("the conversation's user may not read this input, so keep it from the model")
	}
	if err == nil && request.SHA256 != "" {
		err = c.remember(ctx, shown)
	}
	return nothing{}, err
}

func (s *Server) end(ctx context.Context, request endRequest) (nothing, error) {
	c, err := s.find(ctx, request.Conversation, false)
	if err == nil {
		err = c.Session().End(ctx)
	}
	if isLost(err) {
		err = nil
	}
	return nothing{}, err
}

func (s *Server) fork(ctx context.Context, request forkRequest) (named, error) {
	if (request.Conversation == "") == (request.Step == "") || request.Name == "" {
		return named{}, invalid("fork needs a name, and either a conversation or a step")
	}
	if request.Step != "" {
		return s.forkForStep(ctx, request)
	}
	parent, err := s.find(ctx, request.Conversation, false)
	if err == nil {
		_, err = s.branch(ctx, parent, request.Name)
	}
	return named{request.Name}, err
}

// forkForStep gives a subagent its conversation. It knows what the call passes on, and the call's
// result will carry all that it reads.
func (s *Server) forkForStep(ctx context.Context, request forkRequest) (named, error) {
	w := s.walks.lock(caller.SignedIn(ctx), request.Step)
	if w == nil {
		return named{}, errNoStep
	}
	defer w.mutex.Unlock()
	if w.at != doRun {
		return named{}, invalid("only a step that is running its tool can have a subagent")
	}
	life, _, err := w.chat.Session().Life(ctx)
	if isLost(err) {
		life = rand.Text()
	} else if err != nil {
		return named{}, err
	}
	// The name is the same when an interrupted call is made again, so that its subagent can carry on.
	name := "sub/" + envelope.DigestOf([]byte(life + " " + request.Name)).String()[:32]
	fork, err := s.branch(ctx, w.chat, name)
	if err == nil {
		err = w.step.Allowed().PassTo(ctx, fork.Session())
	}
	if err == nil {
		w.forks = append(w.forks, fork.Session())
	}
	return named{name}, err
}

// branch makes a fork. If the name is taken, that session gains the parent's context.
func (s *Server) branch(ctx context.Context, parent conversation, name string) (conversation, error) {
	_, err := parent.Session().Fork(ctx, sessionName(ctx, name))
	if errors.Is(err, engine.ErrSessionExists) {
		err = passContext(ctx, parent.Session(), s.engine.Session(sessionName(ctx, name)))
	}
	if err != nil {
		return conversation{}, err
	}
	fork, err := s.find(ctx, name, false)
	if err != nil {
		return fork, err
	}
	shown, err := parent.remembered(ctx)
	if err == nil {
		err = fork.remember(ctx, shown...)
	}
	return fork, err
}

// passContext adds one session's sources to another's, so that a later revocation reaches both.
func passContext(ctx context.Context, from, to *engine.Session) error {
	value, err := from.Output(ctx, engine.Part{})
	if err == nil {
		value, err = from.Give(ctx, value.ID, to)
	}
	if err == nil {
		_, err = to.Read(ctx, value.ID)
	}
	return err
}

// withheld says which tools must not be offered, of those that the model's provider runs. We see
// such a call only afterwards, so a tool is offered only if any call of it would be allowed, even
// one that follows the result of another in the same reply.
func (c conversation) withheld(ctx context.Context, hosted []string) map[string]string {
	why := map[string]string{}
	if len(hosted) == 0 {
		return why
	}
	rules, results := c.engine.Policy(), lattice.Bottom()
	for _, name := range hosted {
		tool := guard.PolicyName(name)
		sink, _ := names.Lookup(rules.Sinks, tool)
		source, _ := names.Lookup(rules.Sources, tool)
		denial, denied := errors.AsType[*engine.Denial](c.Session().DryRun(ctx, engine.Request{Tool: tool}))
		switch {
		case denied && !denial.Audited:
			why[name] = denial.Error()
		case needsEachCall(sink, source) && !rules.AuditOnly:
			why[name] = "its rule must see each call, and the provider shows none beforehand"
		default:
			results = results.Join(source.Label)
		}
	}
	for _, name := range hosted {
		sink, _ := names.Lookup(rules.Sinks, guard.PolicyName(name))
		fits := sink.Tolerates.Admits(results)
		if viewers, stated := sink.Audience.Readers(); stated {
			fits = sink.Tolerates.AdmitsFor(results, viewers)
		}
		if why[name] == "" && !fits && !rules.AuditOnly {
			why[name] = "it does not tolerate " + results.String() + ", which the provider's tools can bring in"
		}
	}
	return why
}

func needsEachCall(sink engine.Sink, source engine.Source) bool {
	stores := []string{sink.Store, sink.ReadsStore, sink.ActsOnStore, source.Store}
	return len(sink.Cases)+len(sink.Arguments)+len(sink.Recipients)+len(source.Cases.All())+
		len(source.Fields.All()) != 0 || slices.Max(stores) != "" ||
		sink.Closed || sink.Check != nil || sink.Hold || sink.HoldAuto || source.Hold || source.HoldAuto
}
