package oneshot

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"freshet/core/db"
	"freshet/core/filesync"
	"freshet/core/retry"
	"freshet/core/units"
)

const redrawEvery = 200 * time.Millisecond

// showProgress keeps a bar on a terminal until stop is called. Anything else gets nothing.
func showProgress(ctx context.Context, out io.Writer, read func() (filesync.Job, error)) (stop func()) {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return func() {}
	}
	bar := progressbar.NewOptions(100, progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(12), progressbar.OptionUseANSICodes(true),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	ctx, cancel := context.WithCancel(ctx)
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for retry.Sleep(ctx, redrawEvery) {
			if j, err := read(); err == nil && j.Active() {
				bar.Describe(activity(j))
				_ = bar.Set(j.Progress()) // a terminal that has gone does not stop the sync
			}
		}
		_ = bar.Clear()
	})
	return func() {
		cancel()
		drawing.Wait()
	}
}

func activity(j filesync.Job) string {
	switch {
	case j.Started.IsZero():
		return "listing, " + humanize.Comma(j.Files.Listed) + " found"
	case j.Stage() == filesync.Deleting:
		return "deleting, " + humanize.Comma(j.Files.Deleted) + " of " + humanize.Comma(j.Files.Extra)
	}
	files, _ := j.Done()
	_, speed := j.Speed()
	text := fmt.Sprintf("%s of %s files, %s/s", humanize.Comma(files), humanize.Comma(j.Files.Total), units.Size(int64(speed)))
	if left, known := j.TimeLeft(); known {
		text += fmt.Sprintf(", %s left", (left + time.Second).Truncate(time.Second))
	}
	return text
}

// report prints what a dry run or a refused mirror would change, the failures and a summary, and returns what went wrong.
func (s Sync) report(ctx context.Context, service *filesync.Service, j filesync.Job) error {
	var err error
	if j.DryRun || j.CheckDeletions() != nil {
		err = printAll(s.Stdout, func(page db.Page) ([]filesync.Change, error) { return service.Changes(ctx, j, "", page) },
			func(c filesync.Change) string { return fmt.Sprintf("%-6s %s", c.Action, printable(c.Path)) })
	}
	err = cmp.Or(err, printAll(s.Stderr, func(page db.Page) ([]filesync.Failure, error) { return service.Failures(ctx, j, page) },
		func(f filesync.Failure) string { return printable(f.Path) + ": " + printable(f.Reason) }))
	if !j.Started.IsZero() {
		_, printErr := fmt.Fprintln(s.Stdout, summary(j))
		err = cmp.Or(err, printErr)
	}
	switch {
	case j.Incomplete():
		return fmt.Errorf("%w: %s", ErrIncomplete, printable(j.Warning))
	case j.Warning != "":
		fmt.Fprintln(s.Stderr, "freshet: warning:", printable(j.Warning))
	}
	if !j.Succeeded() {
		return errors.New(j.Verdict())
	}
	return err
}

func printAll[T any](out io.Writer, list func(db.Page) ([]T, error), line func(T) string) error {
	buffered := bufio.NewWriter(out)
	for page := (db.Page{Limit: 10_000}); ; page.Offset += page.Limit {
		rows, err := list(page)
		for _, row := range rows {
			fmt.Fprintln(buffered, line(row))
		}
		if err != nil || len(rows) < page.Limit {
			return cmp.Or(err, buffered.Flush())
		}
	}
}

func summary(j filesync.Job) string {
	copied, deleted := "copied", "deleted"
	if j.DryRun {
		copied, deleted = "to copy", "to delete"
	}
	parts := []string{
		fmt.Sprintf("%s %s (%s)", humanize.Comma(j.Files.Copied), copied, units.Size(j.Bytes.Copied)),
		humanize.Comma(j.Files.Skipped) + " unchanged",
	}
	if j.Mirror {
		parts = append(parts, humanize.Comma(j.Files.Deleted)+" "+deleted)
	}
	if j.Files.Excluded > 0 {
		parts = append(parts, humanize.Comma(j.Files.Excluded)+" left out")
	}
	parts = append(parts, humanize.Comma(j.Files.Failed)+" failed")
	return fmt.Sprintf("Files: %s, in %s", strings.Join(parts, ", "), j.Ended.Sub(j.Created).Round(10*time.Millisecond))
}

// printable keeps a file's name from breaking a line or steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}
