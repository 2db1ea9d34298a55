// Changes a pane's elements to match new markup. Those that stay keep their focus, their text and a click under way.

// A control is only ever matched with one that has the same act, so text never moves to another field.
const signature = (node) => `${node.nodeName} ${node.dataset?.key} ${node.dataset?.act} ${node.name}`;

function morphAttributes(element, wanted) {
  for (const name of element.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") element.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

export function morph(parent, wantedParent) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(signature(node))) spare.set(signature(node), []);
    spare.get(signature(node)).push(node);
  }
  const children = [...wantedParent.childNodes].map((wanted) => {
    const node = spare.get(signature(wanted))?.shift();
    if (!node) return wanted;
    if (node.nodeType === Node.ELEMENT_NODE) {
      morphAttributes(node, wanted);
      morph(node, wanted);
    } else if (node.data !== wanted.data) node.data = wanted.data;
    return node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

// Shows the value that the markup has, in place of what the user entered.
export function restore(field) {
  if (field.type === "checkbox") field.checked = field.defaultChecked;
  else if (field.options) field.selectedIndex = [...field.options].findIndex((option) => option.defaultSelected);
  else if (field.value !== field.defaultValue) field.value = field.defaultValue;
}
