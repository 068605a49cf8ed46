package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine/store"
)

// crowded returns a rig whose workspace is worth an index.
func crowded(t *testing.T) *rig {
	r := newRig(t)
	for i := range worthKeeping {
		r.put(fmt.Sprintf("d%d/d%d/f%d", i%3, i%4, i))
	}
	settle()
	return r
}

func TestAnIndexFindsWhatAWalkFinds(t *testing.T) {
	r := crowded(t)
	g, random := r.guard(), rand.New(rand.NewPCG(1, 2))
	_ = os.MkdirAll(r.work+"/src/\xff/wanted", 0o700) // where the file system takes such a name
	r.put("../outside/d1/wanted")
	settle()
	folder := func() string { return fmt.Sprintf("%s/d%d/d%d", r.work, random.IntN(3), random.IntN(4)) }
	for step := range 80 {
		switch a, b := folder(), folder(); random.IntN(5) {
		case 0, 1:
			r.put(a + "/wanted")
		case 2:
			_ = os.Remove(a + "/wanted")
		case 3: // what is moved keeps the times of all that is below it
			top, outside, aside := filepath.Dir(a), r.site.Root+"/outside", r.site.Root+"/aside"
			r.check(errors.Join(os.Rename(top, aside), os.Rename(outside, top), os.Rename(aside, outside)))
		case 4:
			_ = os.Rename(a, b+"/moved")
			settle()
		}
		var want []string
		r.check(filepath.WalkDir(r.work, func(path string, entry fs.DirEntry, err error) error {
			if entry.Name() == "wanted" {
				want = append(want, path)
			}
			return err
		}))
		got := g.findNames(t.Context(), r.work, "test", func(name string) bool { return name == "wanted" })
		if !slices.Equal(distinct(got), distinct(want)) {
			t.Fatalf("step %d: got %q, want %q", step, got, want)
		}
	}
}

func TestAnIndexSparesOnlyFoldersThatHaveNotChanged(t *testing.T) {
	r := crowded(t)
	g := r.guard()
	namesRead := func(purpose string) (count int) {
		g.findNames(t.Context(), r.work, purpose, func(string) bool { count++; return false })
		return count
	}
	all := namesRead("first")
	if again := namesRead("first"); again != 0 {
		t.Errorf("%d names were read again", again)
	}
	r.put("src/new.txt")
	if again := namesRead("first"); again != 2 {
		t.Errorf("%d names were read, and src has 2", again)
	}
	if other := namesRead("second"); other != all+1 {
		t.Errorf("%d of %d names were read for another purpose", other, all+1)
	}
	key := store.Key{Kind: indexKind, ID: digest(r.work, "first")}
	must(g.database.Swap(t.Context(), key, must(g.database.Get(t.Context(), key)).Version,
		store.NewRecord([]byte("{"), time.Time{})))
	if damaged := namesRead("first"); damaged != all+1 {
		t.Errorf("%d of %d names were read after damage to the index", damaged, all+1)
	}
}

func TestAFolderThatHasOnlyJustChangedIsNotIndexed(t *testing.T) {
	folder := t.TempDir()
	status, _ := statusOf(folder)
	for wait, want := range map[time.Duration]int{time.Millisecond: 0, 3 * time.Second: 1} {
		w := walk{began: status.changed.Add(wait), next: index{}}
		if w.visit(folder); len(w.next) != want {
			t.Errorf("%v after a change, the index has %d folders", wait, len(w.next))
		}
	}
}
