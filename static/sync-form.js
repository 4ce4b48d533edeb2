// Shows the top folder of a store as soon as it is chosen as the source.

document.getElementById('source')?.addEventListener('change', () => document.getElementById('top-folder')?.click())
