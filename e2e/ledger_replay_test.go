package e2e

import "testing"

func TestADoubleClickOnPublishAgainPublishesOnce(t *testing.T) {
	t.Parallel()
	l, e := newLedger(t, 1), scene(1)
	l.catalyst.Deploy(e)
	l.run()
	l.mustPublish(e)
	b := browse(t, l.server)
	b.open("/deployments/" + e.ID)
	b.press("Publish again")

	// The second click comes after the page has shown the result of the first.
	button := selected(`form[action$="seen=2"] button`)
	b.await(`%s`, button)
	if evaluate[bool](b, button+`.dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true, detail: 2}))`) {
		t.Error("the second click was not cancelled")
	}
	l.mustHaveHeard(e, e)
}
