package scenarios

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

const (
	maxFileSize = 1 << 20
	maxGroups   = 32
	maxItems    = 100 // of any list of values
)

// reader walks a file's YAML tree, whose nodes know their lines.
type reader struct{ file string }

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func parseYAML(file string, data []byte) (*Scenario, error) {
	if len(data) > maxFileSize {
		return nil, Errorf("%s: a scenario may be 1 MiB at most; is this the right file?", file)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var document, another yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, Errorf("%s: the file is empty; start from one that `ratelimit scenarios NAME` prints", file)
	}
	if err == nil {
		if err = decoder.Decode(&another); err == nil && another.Content[0].Tag != "!!null" {
			return nil, Errorf("%s:%d: a second YAML document; keep one scenario to a file", file, another.Line)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		where := strings.Replace(syntaxError.ReplaceAllString(err.Error(), ":$1: "), "::", ":1:", 1) // the library leaves out line 1
		return nil, Errorf("%s%s; check the indentation (spaces, not tabs) and the quotes", file, where)
	}

	sc, r := &Scenario{command: Run}, reader{file}
	sc.top, err = r.layer(document.Content[0], topLevel, map[string]func(*yaml.Node) error{
		"description": func(n *yaml.Node) (err error) { sc.Description, err = r.label(n, "description", 500); return err },
		"runs": func(n *yaml.Node) (err error) {
			sc.runs, err = r.layers(n, "runs", runLevel, result.MaxRuns)
			return err
		},
		"clients": func(n *yaml.Node) (err error) {
			sc.clients, err = r.layers(n, "clients", groupLevel, maxGroups)
			return err
		},
	})
	sc.Name = sc.top.name
	return sc, err
}

func (r reader) at(n *yaml.Node) origin { return origin{r.file, n.Line} }

func unalias(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}

// items returns a list's items, or a lone item as a list of one.
func items(n *yaml.Node) []*yaml.Node {
	if n = unalias(n); n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

// pairs calls visit with each field of a mapping, under its plain name.
func (r reader) pairs(n *yaml.Node, what string, visit func(name string, at origin, value *yaml.Node) error) error {
	if n = unalias(n); n.Kind != yaml.MappingNode {
		return r.at(n).errorf(what, "must be fields, each written as `name: value` with a space after the colon")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, at := strings.TrimLeft(words.Canonical(pair[0].Value), "-"), r.at(pair[0])
		if seen[name] {
			return at.errorf(name, "is set twice; keep one")
		}
		seen[name] = true
		if err := visit(name, at, unalias(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// layer reads the fields of the top level, a run or a group.
func (r reader) layer(n *yaml.Node, place level, extra map[string]func(*yaml.Node) error) (layer, error) {
	l, places := layer{origin: r.at(n)}, []string{"the top level", "a run", "a client group"}
	err := r.pairs(n, places[place], func(name string, at origin, n *yaml.Node) (err error) {
		f := findField(name)
		switch {
		case extra[name] != nil:
			return extra[name](n)
		case name == "name":
			l.name, err = r.label(n, name, 100)
			return err
		case name == "faults" && place != groupLevel:
			l.faults, err = r.faults(n)
			return err
		case f == nil || f.Commands&Run == 0:
			return unknownField(name, at)
		case f.deepest < place:
			return at.errorf(name, "cannot be set in %s; move it to %s", places[place], words.Either(places[:f.deepest+1]))
		}
		texts, err := r.texts(n, f, at)
		if err != nil {
			return err
		}
		return l.set(&value{f, texts, at})
	})
	return l, err
}

func unknownField(name string, at origin) error {
	switch name {
	case "format", "out", "chart", "quiet":
		return at.errorf(name, "is not a scenario's to choose; give --%s on the command line", name)
	case "runs", "clients", "description", "faults":
		return at.errorf(name, "cannot be set here; move it to the top level")
	}
	known := []string{"name", "description", "runs", "clients", "faults"}
	for _, f := range fields {
		if f.Commands&Run != 0 {
			known = append(known, f.Name)
		}
	}
	advice := words.AdviceOr(name, known, "the fields are the flags in `ratelimit run --help`")
	// Only the first word: a header that lacks its quotes can end up here.
	name, _, _ = strings.Cut(name, ":")
	return at.errorf(name[:min(len(name), 40)], "unknown field; %s", advice)
}

func (r reader) layers(n *yaml.Node, field string, place level, most int) (layers []layer, err error) {
	list := items(n)
	if len(list) == 0 || len(list) > most {
		return nil, r.at(n).errorf(field, "has %d entries; give it 1 to %d", len(list), most)
	}
	for _, item := range list {
		l, err := r.layer(item, place, nil)
		if err != nil {
			return nil, err
		}
		if l.name != "" && slices.ContainsFunc(layers, func(other layer) bool { return other.name == l.name }) {
			return nil, l.origin.errorf("name", "%q is used twice in %s; rename one", l.name, field)
		}
		layers = append(layers, l)
	}
	return layers, nil
}

func (r reader) label(n *yaml.Node, field string, longest int) (string, error) {
	label := strings.Join(strings.Fields(n.Value), " ")
	if n.Kind != yaml.ScalarNode || len([]rune(label)) > longest {
		return "", r.at(n).errorf(field, "must be text of at most %d characters; put it in quotes if it has brackets or colons", longest)
	}
	return label, nil
}

// texts returns a field's values as a flag would have them.
func (r reader) texts(n *yaml.Node, f *Field, at origin) (texts []string, err error) {
	for _, item := range items(n) {
		switch item = unalias(item); {
		case item.Kind == yaml.MappingNode && f.Name == "header":
			for pair := range slices.Chunk(item.Content, 2) {
				texts = append(texts, pair[0].Value+": "+unalias(pair[1]).Value)
			}
		case item.Tag == "!!null":
			return nil, at.errorf(f.Name, "has no value; give it one or remove it")
		case item.Kind != yaml.ScalarNode || (n.Kind == yaml.SequenceNode && !f.Repeatable && !f.list):
			return nil, at.errorf(f.Name, "takes one plain value; put it in quotes if it has brackets or colons")
		default:
			texts = append(texts, item.Value)
		}
		if len(texts) > maxItems {
			return nil, at.errorf(f.Name, "has too many values; keep it to %d", maxItems)
		}
	}
	if f.list {
		texts = []string{strings.Join(texts, ",")}
	}
	return texts, nil
}

func (r reader) faults(n *yaml.Node) ([]Fault, error) {
	if len(items(n)) > maxItems {
		return nil, r.at(n).errorf("faults", "has too many entries; keep it to %d", maxItems)
	}
	faults, kinds := []Fault{}, []string{result.Outage, result.LoseCounters}
	for _, item := range items(n) {
		f := Fault{origin: r.at(item)}
		err := r.pairs(item, "a fault", func(name string, at origin, n *yaml.Node) (err error) {
			switch name {
			case "kind":
				f.Kind = words.Canonical(n.Value)
			case "start":
				f.Start, err = parseDuration(n.Value, 0, maxTime)
			case "stop":
				f.Stop, err = parseDuration(n.Value, 0, maxTime)
			default:
				err = errors.New("unknown field of a fault; " + words.Advice(name, []string{"kind", "start", "stop"}))
			}
			if err != nil {
				return at.errorf(name, "%v", err)
			}
			return nil
		})
		switch {
		case err != nil:
			return nil, err
		case !slices.Contains(kinds, f.Kind):
			return nil, f.origin.errorf("kind", "unknown fault %.40q; %s", f.Kind, words.Advice(f.Kind, kinds))
		case f.Kind == result.Outage && f.Stop <= f.Start:
			return nil, f.origin.errorf("stop", "an outage must stop after it starts; give it a later stop")
		case f.Kind == result.LoseCounters && f.Stop != 0:
			return nil, f.origin.errorf("stop", "counters are lost at one instant; give only start")
		}
		faults = append(faults, f)
	}
	return faults, nil
}
