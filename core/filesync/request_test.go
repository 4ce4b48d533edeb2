package filesync

import (
	"strings"
	"testing"

	"freshet/core/fault"
	"freshet/core/store"
)

func TestBadRequestsNameTheirField(t *testing.T) {
	each(t, func(r *rig) {
		r.stores.Ledger = must(store.Open(store.Spec{URL: r.out + "/kept"}))
		for want, request := range map[string]Request{
			"path: is required":             {},
			"path: must be a path inside":   {Path: "a/../../b"},
			`"/etc" is not`:                 {Path: "/etc"},
			"path: must be UTF-8":           {Path: "\xff"},
			"destinationPath: must be":      {Path: "a", DestinationPath: ".."},
			"paths: must be":                {Path: "a", Paths: []string{"../b"}},
			"the stores are in, out":        {Path: "a", Source: "other"},
			"overlaps the source":           {Path: "a", Destination: "IN", DestinationPath: "a/b"},
			"overlaps the ledger":           {Path: "."},
			"modelType: must be NFS or S3":  {Path: "a", ModelType: "ftp"},
			"no S3 store is configured":     {Path: "a", ModelType: "s3"},
			`include: "[" is not a pattern`: {Path: "a", Include: []string{"["}},
			"exclude: a pattern may have":   {Path: "a", Exclude: []string{strings.Repeat("{a,b}", 30)}},
		} {
			if _, err := r.Start(r.Context(), request); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
				r.Errorf("%+v: got %v, want %s", request, err, want)
			}
		}
	})
}

func TestModelTypePicksTheOneStoreOfItsKind(t *testing.T) {
	bucket := must(store.Open(store.Spec{URL: "s3://models?endpoint=http://127.0.0.1:1"}))
	each(t, func(r *rig) {
		for kind, want := range map[string]string{"nfs": "in", "S3": "bucket", "": "in"} {
			if got := r.start(Request{Path: "./a/", ModelType: kind}); got.Source != want || got.Path != "a" {
				r.Errorf("%q gave %s:%s", kind, got.Source, got.Path)
			}
		}
	}, func(cfg *Config) { cfg.Stores["bucket"] = bucket })
}
