package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type files map[string]string

const box = "type Box struct{ Size, Colour int }\nfunc (Box) Open(lid Lid) {}\ntype Lid int\n"

var released = files{
	"go.mod":               "module " + strings.TrimSuffix(module, "/"),
	"README.md":            "Call `shop.Buy`, and `Box.Open`.",
	"shop/shop.go":         "package shop\nfunc Buy() Box { return Box{} }\nfunc Unshown() {}",
	"shop/box.go":          "package shop\n" + box,
	"shop/example_test.go": "package shop\nfunc Example() { _ = Box{Size: 1} }",
	"promised.txt":         "",
}

func movedTo(folder string) files {
	return files{
		"shop/box.go":      fmt.Sprintf("package shop\nimport %q\ntype Box = stock.Box", module+folder),
		folder + "/box.go": "package stock\n" + box,
	}
}

func TestCheck(t *testing.T) {
	replacing := func(file, old, next string) files {
		return files{file: strings.ReplaceAll(released[file], old, next)}
	}
	for name, test := range map[string]struct {
		change files
		want   string
	}{
		"an unshown name goes":       {replacing("shop/shop.go", "Unshown", "unshown"), ""},
		"a parameter is renamed":     {replacing("shop/box.go", "lid", "top"), ""},
		"a type moves":               {movedTo("stock"), ""},
		"a type moves out of sight":  {movedTo("internal/stock"), "go doc cannot show shop.Box.Size"},
		"a function goes":            {replacing("shop/shop.go", "Buy", "Get"), "shop.Buy is gone"},
		"a method changes":           {replacing("shop/box.go", "lid Lid", "lid *Lid"), "shop.Box.Open has changed"},
		"an Example's field changes": {replacing("shop/box.go", "Colour int }", "Colour uint }"), "Size has changed"},
		"the docs show another name": {replacing("README.md", "Call", "See `Colour`."), "shows shop.Box.Colour"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			check := func(change files, add bool) error {
				for file, text := range change {
					file = filepath.Join(root, file)
					if os.MkdirAll(filepath.Dir(file), 0o700) != nil || os.WriteFile(file, []byte(text), 0o600) != nil {
						t.Fatal("cannot write", file)
					}
				}
				return run(root, []string{"."}, filepath.Join(root, "promised.txt"), add)
			}
			if err := check(released, true); err != nil {
				t.Fatal(err)
			}
			err := check(test.change, false)
			if (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
