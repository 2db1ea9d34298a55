// Streamlit runs a component's script from a blob, where relative imports fail. So this is every component's script,
// and it hands over to the module that the component's first <link> names.

export default async function mount(component) {
  const module = await import(component.parentElement.querySelector("link").href);
  return module.default(component);
}
