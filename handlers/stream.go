package handlers

import (
	"bufio"
	"encoding/json"
	"io"

	"github.com/labstack/echo/v4"
)

const streamBuffer = 32 << 10

// stream sends a reply while it is made, so that a slow reader holds little memory.
// A failure within the first buffer can still be reported with its status.
func stream(c echo.Context, contentType string, write func(io.Writer) error) error {
	c.Response().Header().Set(echo.HeaderContentType, contentType)
	out := bufio.NewWriterSize(c.Response(), streamBuffer)
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}

// streamArray sends, between two pieces of JSON, an array of the values that list gives to add.
func streamArray(c echo.Context, before, after string, list func(add func(any) error) error) error {
	return stream(c, echo.MIMEApplicationJSON, func(out io.Writer) error {
		if _, err := io.WriteString(out, before+"["); err != nil {
			return err
		}
		separator := ""
		err := list(func(value any) error {
			text, err := json.Marshal(value)
			if err == nil {
				_, err = io.WriteString(out, separator)
			}
			if err == nil {
				_, err = out.Write(text)
			}
			separator = ","
			return err
		})
		if err == nil {
			_, err = io.WriteString(out, "]"+after+"\n")
		}
		return err
	})
}

// sendEach sends a list as a JSON array, converting one item at a time.
func sendEach[Item, JSON any](c echo.Context, items []Item, convert func(Item) JSON) error {
	return streamArray(c, "", "", func(add func(any) error) error {
		for _, item := range items {
			if err := add(convert(item)); err != nil {
				return err
			}
		}
		return nil
	})
}
