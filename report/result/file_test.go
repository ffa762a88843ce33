package result_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ratelimit/report/result"
)

func stored(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join("../../testdata/format-1", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAFileThatAShellRedirectedOpens(t *testing.T) {
	text := stored(t, "verify.json")
	want, err := result.Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{"\ufeff" + text, "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"} {
		if got, err := result.Read(strings.NewReader(saved)); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%.10q: %v", saved, err)
		}
	}
}

func TestADamagedFileIsRefused(t *testing.T) {
	text := stored(t, "verify.json")
	changed := func(old, with string) string { return strings.Replace(text, old, with, 1) }
	for want, damaged := range map[string]string{
		"damaged, or not a result file: line ": text[:len(text)/2],
		`it has no "format"`:                   `{"runs": []}`,
		"upgrade ratelimit":                    changed(`"format": 1`, `"format": 2`),
		"it has 0 runs":                        `{"format": 1}`,
		"does not add up to its totals":        changed(`"sent": 150`, `"sent": 151`),
		"the row at t = 0 does not add up":     changed(`"sent": 50`, `"sent": 49`),
		"row 1 has t = 7":                      changed(`"t": 1`, `"t": 7`),
		"step_s":                               changed(`"step_s": 1`, `"step_s": 0`),
		"its policy is out of range":           changed(`"window_s": 1`, `"window_s": 0`),
	} {
		if _, err := result.Read(strings.NewReader(damaged)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
