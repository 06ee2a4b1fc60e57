package main

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"moot/internal/home"
	"moot/node"
	"moot/node/api"
)

// openAPI is as much of the document as the page shows.
type openAPI struct {
	Paths      map[string]map[string]operation `json:"paths"`
	Components struct {
		Schemas map[string]schema `json:"schemas"`
	} `json:"components"`
}

type operation struct {
	Summary    string `json:"summary"`
	Parameters []struct {
		In       string `json:"in"`
		Name     string `json:"name"`
		Required bool   `json:"required"`
	} `json:"parameters"`
	Request   body            `json:"requestBody"`
	Responses map[string]body `json:"responses"`
}

type body struct {
	Content map[string]struct {
		Schema schema `json:"schema"`
	} `json:"content"`
}

type schema struct {
	Ref        string              `json:"$ref"`
	Properties map[string]struct{} `json:"properties"`
	Required   []string            `json:"required"`
}

// servedOpenAPI asks a throwaway node, so the page has what is really routed.
func servedOpenAPI(ctx context.Context) (doc openAPI, err error) {
	dir, err := os.MkdirTemp("", "moot-manual-")
	if err != nil {
		return doc, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	h, ready := home.Home(dir), make(chan struct{})
	var running errgroup.Group
	running.Go(func() error {
		defer stop()
		return node.Run(ctx, node.Options{Home: h, Flags: node.Flags{Name: "manual", Listen: new("")}, Log: io.Discard, Ready: func() { close(ready) }})
	})
	select {
	case <-ready:
	case <-ctx.Done():
	}
	raw, err := api.Call(ctx, api.NewClient(h), api.GetOpenAPI, api.None{})
	if err == nil {
		err = json.Unmarshal(raw, &doc)
	}
	stop()
	return doc, errors.Join(running.Wait(), err)
}

func endpointsPage(doc openAPI) string {
	p := generated("Endpoints", "the endpoints in node/api")
	p.line("[The local API](api.md) says how to call these. `moot api GET /v1/openapi.json` has the type, bounds and meaning of each")
	p.line("field. Input is the query of a GET or DELETE, and otherwise a JSON body; **bold** fields are required. A stream is one")
	p.line("JSON value a line.")
	groups := map[string][]string{}
	for _, path := range slices.Sorted(maps.Keys(doc.Paths)) {
		first, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, "/v1"), "/"), "/")
		groups[first] = append(groups[first], path)
	}
	var single []string
	for name, paths := range groups {
		if len(paths) == 1 {
			single = append(single, paths...)
			delete(groups, name)
		}
	}
	slices.Sort(single)
	p.endpoints(doc, "general", single)
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		p.endpoints(doc, name, groups[name])
	}
	return p.String()
}

func (p *page) endpoints(doc openAPI, heading string, paths []string) {
	p.line("\n## %s", heading)
	p.table("Endpoint", "Does", "Input", "Output")
	for _, path := range paths {
		for _, method := range slices.Sorted(maps.Keys(doc.Paths[path])) {
			op := doc.Paths[path][method]
			input := doc.fields(op.Request, true)
			for _, param := range op.Parameters {
				if param.In == "query" {
					input = append(input, field(param.Name, param.Required))
				}
			}
			p.row("`"+strings.ToUpper(method)+" "+path+"`", prose(op.Summary), strings.Join(input, " "), strings.Join(doc.fields(op.Responses["200"], false), " "))
		}
	}
}

// fields names the members of a body, which has one media type at most.
func (doc openAPI) fields(b body, markRequired bool) (names []string) {
	for mediaType, content := range b.Content {
		switch mediaType {
		case "*/*":
			return []string{"raw bytes"}
		case "application/jsonl":
			names = append(names, "a stream of")
		}
		s := content.Schema
		if s.Ref != "" {
			s = doc.Components.Schemas[strings.TrimPrefix(s.Ref, "#/components/schemas/")]
		}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			names = append(names, field(name, markRequired && slices.Contains(s.Required, name)))
		}
	}
	return names
}

func field(name string, required bool) string {
	if required {
		return "**`" + name + "`**"
	}
	return "`" + name + "`"
}
