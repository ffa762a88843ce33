//go:build linux

// Peerbench measures ratelimit beside its peers, and prints Markdown tables.
// It is a module of its own, so that users' builds do not fetch the peers.
//
//	go run . [memory] [algorithms] [redis] [serve] [wire] [simulate] [replay]
//
// Contestants take turns in several rounds and each figure is a median, so that
// a noisy machine is noisy for all of them alike.
package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

func main() {
	sections := []struct {
		name string
		run  func(*bench)
	}{
		{"memory", memory}, {"algorithms", algorithms}, {"redis", redisStore},
		{"serve", proxies}, {"wire", wire}, {"simulate", simulate}, {"replay", replay},
	}
	b := &bench{dir: must(os.MkdirTemp("", "peerbench-"))}
	defer b.close()
	for _, s := range sections {
		if len(os.Args) == 1 || slices.Contains(os.Args[1:], s.name) {
			s.run(b)
		}
	}
}

// check ends the run: a figure from a contestant that failed would be false.
// It panics so that the servers are still stopped.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// interleave returns each contestant's median over the rounds.
func interleave(rounds int, contestants ...func() float64) []float64 {
	samples := make([][]float64, len(contestants))
	for range rounds {
		for i, measure := range contestants {
			samples[i] = append(samples[i], measure())
		}
	}
	medians := make([]float64, len(contestants))
	for i, s := range samples {
		medians[i] = median(s)
	}
	return medians
}

func median(samples []float64) float64 {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func header(columns ...string) {
	fmt.Printf("\n| %s |\n| --- |%s\n", strings.Join(columns, " | "), strings.Repeat(" ---: |", len(columns)-1))
}

// row prints a label, figures in one format, and then any further cells.
func row(label, format string, figures []float64, more ...string) {
	cells := []string{label}
	for _, f := range figures {
		cells = append(cells, fmt.Sprintf(format, f))
	}
	fmt.Printf("| %s |\n", strings.Join(append(cells, more...), " | "))
}

func times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }
