package ledger

import (
	"reflect"
	"testing"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/testmembers"
)

func TestEachMemberOfEachRecordIsInAGoldenFile(t *testing.T) {
	testmembers.Check(t, "../../testdata/ledger/*.json", map[string]reflect.Type{
		headKind:                  reflect.TypeFor[head](),
		headKind + `/\w+/in/\w+`:  reflect.TypeFor[node](),
		headKind + `/\w+/journal`: reflect.TypeFor[Write](),
		headKind + `/\w+/clear`:   reflect.TypeFor[clearRecord](),
	}, reflect.TypeFor[flow.Source]())
}
