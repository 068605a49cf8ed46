package mcpserve

import (
	"testing"
	"time"
)

func TestQuestionsAreBoundedAndExpire(t *testing.T) {
	var q questions
	from := asker{client: "a"}
	late, expired := q.add(&Question{}, from)
	if <-expired.done; q.settle(late, from, nil) != nil {
		t.Error("an answer came too late, and counted")
	}
	first, _ := q.add(&Question{Patience: time.Minute}, from)
	for range maxQuestions {
		q.add(&Question{Patience: time.Hour, Size: 1}, from)
	}
	if len(q.waiting) != maxQuestions || q.settle(first, from, nil) != nil {
		t.Errorf("%d questions wait", len(q.waiting))
	}
	last, _ := q.add(&Question{Patience: time.Hour, Size: maxQuestionBytes}, from)
	if len(q.waiting) != 1 {
		t.Errorf("%d questions wait, with %d bytes", len(q.waiting), q.size)
	}
	if q.settle(last, asker{client: "b"}, nil) != nil || q.settle(last, from, nil) == nil ||
		q.settle(last, from, nil) != nil {
		t.Error("a question must be answered by its own client, once")
	}
}
