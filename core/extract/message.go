package extract

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"

	"freshet/core/osm/export"
	"freshet/core/outbox"
)

func (a *announcer) changeMessage(ctx context.Context, e Extract, p *preparation) (outbox.Message, error) {
	latest, err := a.newsOf(ctx, e)
	if err != nil {
		return outbox.Message{}, err
	}
	v := e.Current
	id := strings.TrimSuffix(fmt.Sprintf("extract-%d-%s-%s", e.ID, v.Name, e.Store), "-")
	if e.Formats != "" { // a version is announced again when they change
		id += "-" + strings.ReplaceAll(e.Formats, ",", "-")
	}
	fields := map[string]any{
		"event": Changed, "id": id, "taskID": e.ID, "name": e.Name, "version": v.Number, "size": v.Size,
		"URL": e.URL, "versionURL": e.VersionURL(v), "replicationURL": e.FeedURL, "sequence": v.Sequence, "dataTimestamp": v.DataTime,
		"created": v.Created, "modified": v.Modified, "deleted": v.Deleted, "files": a.announcedFiles(e, p),
	}
	if e.Store != "" {
		fields["store"], fields["path"], fields["location"] = e.Store, path.Base(e.URL), a.stores[e.Store].URL(path.Base(e.URL))
	}
	body := func(n news) []byte {
		fields["changes"], fields["massDeletion"] = n.Changes, n.MassDeletion
		text, _ := json.Marshal(fields) // text, finite numbers and times
		return text
	}
	return outbox.Message{
		Event: Changed, Subject: strconv.FormatInt(e.ID, 10), ID: id, Body: body(latest),
		Collapse: true, Absorb: func(replaced []byte) []byte { return body(a.absorb(ctx, e, latest, replaced)) },
		TaskID: e.ID, TaskName: e.Name, Private: e.Private, Themes: latest.themes(),
		Attributes: map[string]string{"event": Changed, "name": e.Name},
	}, nil
}

// announcedFile is a GIS file in a message. One that was not made in advance has only its URLs.
type announcedFile struct {
	URL        string `json:"URL"`
	VersionURL string `json:"versionURL"`
	Size       int64  `json:"size,omitempty"`
	Path       string `json:"path,omitempty"`
	Location   string `json:"location,omitempty"`
	Error      string `json:"error,omitempty"`
}

func (a *announcer) announcedFiles(e Extract, p *preparation) map[string]*announcedFile {
	files := map[string]*announcedFile{}
	for _, format := range export.Formats {
		files[format.Name()] = &announcedFile{URL: GISURL(e.URL, format), VersionURL: GISVersionURL(e, e.Current.Number, format, nil)}
	}
	for format, cause := range p.failures {
		files[format.Name()].Error = a.describe(cause)
	}
	for _, made := range p.files {
		file := files[made.Spec.Format.Name()]
		file.Size = made.Size
		if e.Store != "" {
			file.Path = path.Base(file.URL)
			file.Location = a.stores[e.Store].URL(file.Path)
		}
	}
	return files
}
