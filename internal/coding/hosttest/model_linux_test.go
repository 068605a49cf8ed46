package hosttest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	modelURL = "http://127.0.0.1:8099"
	// The model knows whom it speaks for by these words in the prompt.
	mainPrompt = "the-main-task"
	subPrompt  = "the-delegated-task"
)

type object = map[string]any

// A toolCall is one turn of the model. Its input is an object, or the text of a patch.
// With no name it calls nothing, and its input is what the model says.
type toolCall struct {
	Name, Namespace string
	Input           any
	// Searched makes Codex's model use its own web search first.
	Searched bool
	// After holds the call back until the model has been sent this text.
	After string
	// Awaits keeps the model thinking about the call until this file exists. It then makes the file Signals.
	Awaits, Signals string
}

// A script is what the model does, and comes back with what it was shown.
type script struct {
	Main, Sub []toolCall
	// Overlapping lets Main go on before Sub has ended.
	Overlapping bool
	// Results has the result of each call of Main, and then of each of Sub.
	Results []string
	// Knew says, for each call of Main, whether the issue was in the model's history.
	Knew []bool
	// Shown is all that the model was sent.
	Shown string
	// Stops counts the calls that we stopped, by the audit trail.
	Stops int
}

type model struct {
	mutex sync.Mutex
	script
	run       string
	main, sub int
	subDone   chan struct{}
}

// serveModel runs in the new namespace. It serves a script until the host ends, or SIGTERM ends both.
func serveModel(file string, command []string) error {
	m := &model{run: fmt.Sprint(time.Now().UnixNano()), subDone: make(chan struct{})}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &m.script)
	}
	if err == nil {
		err = raiseLoopback()
	}
	if err != nil {
		return err
	}
	m.Results = make([]string, len(m.Main)+len(m.Sub))
	listener, err := net.Listen("tcp", strings.TrimPrefix(modelURL, "http://"))
	if err != nil {
		return err
	}
	go http.Serve(listener, m) //nolint:errcheck // it ends with the process
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	host := exec.CommandContext(ctx, command[0], command[1:]...)
	host.Stdin, host.Stdout, host.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err = host.Run(); ctx.Err() != nil {
		err = nil
	}
	m.mutex.Lock()
	text, _ = json.Marshal(m.script)
	if writeErr := os.WriteFile(file, text, 0o600); writeErr != nil {
		return writeErr
	}
	return err
}

// raiseLoopback refuses to go on anywhere but in a new namespace.
func raiseLoopback() error {
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Flags&net.FlagUp != 0 {
			return fmt.Errorf("this is no new network namespace: %s is up", link.Name)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, _ := unix.NewIfreq("lo")
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func (m *model) id(index int) string { return fmt.Sprintf("call_%s_%d", m.run, index) }

// collect finds the results of our calls, wherever an API puts them.
func (m *model) collect(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			m.collect(item)
		}
	case object:
		for i := range m.Results {
			for id, result := range map[string]string{"tool_use_id": "content", "call_id": "output", "id": "response"} {
				if given, _ := value[id].(string); strings.HasSuffix(given, m.id(i)) && value[result] != nil {
					m.Results[i] = fmt.Sprint(value[result], " ")
				}
			}
		}
		for _, member := range value {
			m.collect(member)
		}
	}
}

// next returns no call once the script has ended, or if the host wants a summary or a title.
func (m *model) next(body string) (call toolCall, id string) {
	var request object
	_ = json.Unmarshal([]byte(body), &request)
	tools, _ := request["tools"].([]any)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.collect(request)
	m.Shown += body
	switch isSub := strings.Contains(body, subPrompt) && !strings.Contains(body, mainPrompt); {
	case len(tools) == 0 && !strings.Contains(body, `"additional_tools"`):
	case strings.Contains(body, "CHECKPOINT COMPACTION") || strings.Contains(body, `"json_schema"`):
	case isSub && m.sub < len(m.Sub):
		m.sub++
		return m.Sub[m.sub-1], m.id(len(m.Main) + m.sub - 1)
	case isSub && m.sub == len(m.Sub):
		m.sub++
		close(m.subDone)
	case !isSub && m.main < len(m.Main) && strings.Contains(body, m.Main[m.main].After):
		m.main++
		m.Knew = append(m.Knew, strings.Contains(body, issueText))
		return m.Main[m.main-1], m.id(m.main - 1)
	}
	return toolCall{Input: doneAfter(m.main)}, m.id(-1)
}

// think is next, once the call is no longer held back.
func (m *model) think(ctx context.Context, body string) (call toolCall, id string) {
	call, id = m.next(body)
	for ; call.Awaits != "" && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(call.Awaits); err == nil {
			break
		}
	}
	if call.Signals != "" {
		_ = os.WriteFile(call.Signals, nil, 0o600) // or the test waits in vain, and says so
	}
	return call, id
}

func doneAfter(calls int) string { return fmt.Sprintf("Done after %d calls.", calls) }

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	raw, _ := io.ReadAll(r.Body)
	body := string(raw)
	// A subagent may run in the background, and the script goes on after it.
	if strings.Contains(body, subPrompt) && strings.Contains(body, mainPrompt) && len(m.Sub) != 0 && !m.Overlapping {
		select {
		case <-m.subDone:
		case <-time.After(time.Minute):
		}
	}
	events := func(all ...object) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range all {
			if kind, named := event["type"]; named {
				fmt.Fprintf(w, "event: %s\n", kind)
			}
			fmt.Fprintf(w, "data: %s\n\n", encoded(event))
		}
	}
	switch path := r.URL.Path; {
	case path == "/v1/messages":
		events(messagesEvents(m.think(r.Context(), body))...)
	case path == "/v1/responses":
		events(responsesEvents(m.think(r.Context(), body))...)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		events(generatedContent(m.think(r.Context(), body)))
	case strings.HasSuffix(path, ":generateContent"):
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, encoded(generatedContent(toolCall{Input: "Done."}, "")))
	default:
		http.NotFound(w, r)
	}
}

func encoded(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func messagesEvents(call toolCall, id string) []object {
	block, stop := object{"type": "text", "text": ""}, "end_turn"
	delta := object{"type": "text_delta", "text": call.Input}
	if call.Name != "" {
		block, stop = object{"type": "tool_use", "id": id, "name": call.Name, "input": object{}}, "tool_use"
		delta = object{"type": "input_json_delta", "partial_json": encoded(call.Input)}
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	message := object{"id": fmt.Sprint("msg_", time.Now().UnixNano()), "type": "message", "role": "assistant",
		"content": []any{}, "usage": usage}
	return []object{
		{"type": "message_start", "message": message},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func responsesEvents(call toolCall, id string) []object {
	item := object{"type": "message", "role": "assistant",
		"content": []object{{"type": "output_text", "text": call.Input}}}
	if call.Name != "" {
		item = object{"type": "function_call", "call_id": id, "name": call.Name, "arguments": encoded(call.Input)}
		if patch, isText := call.Input.(string); isText {
			item = object{"type": "custom_tool_call", "call_id": id, "name": call.Name, "input": patch}
		} else if call.Namespace != "" {
			item["namespace"] = call.Namespace
		}
	}
	usage := object{"input_tokens": 1000, "output_tokens": 1, "total_tokens": 1001}
	events := []object{{"type": "response.created", "response": object{"id": "r" + id}}}
	if call.Searched {
		search := object{"type": "web_search_call", "status": "completed",
			"action": object{"type": "search", "query": "q"}}
		events = append(events, object{"type": "response.output_item.done", "item": search})
	}
	return append(events, object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": object{"id": "r" + id, "usage": usage}})
}

func generatedContent(call toolCall, id string) object {
	part := object{"text": call.Input}
	if call.Name != "" {
		part = object{"functionCall": object{"id": id, "name": call.Name, "args": call.Input}}
	}
	return object{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}},
		"finishReason": "STOP"}}, "usageMetadata": object{"promptTokenCount": 50000}} // enough to be worth compressing
}
