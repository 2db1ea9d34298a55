// A read-only account of the canvas for browser tests, as `canvas.graph`.

import { CHIP, OPENER } from "./scene.js";

export function probe(view) {
  function onPage(x, y) {
    const [point, page] = [view.camera.toScreen(x, y), view.stage.getBoundingClientRect()];
    const visible = point.x > 0 && point.x < view.camera.width && point.y > 0 && point.y < view.camera.height;
    return { x: page.left + point.x, y: page.top + point.y, visible };
  }

  function described(box) {
    const { scene } = view;
    const [top, middle] = [scene.y[box], scene.y[box] + scene.reach(box) / 2];
    return {
      ...onPage(scene.x[box], middle),
      top: onPage(scene.axis[box], top),
      opener: scene.isModule(box) ? onPage(scene.titleLeft(box) + OPENER / 2, middle) : null,
      chip: scene.computed[box] ? onPage(scene.x[box], top + scene.height[box] - CHIP / 2) : null,
      ...Object.fromEntries(["id", "title", "name", "short", "form", "repeats"].map((key) => [key, scene[key][box]])),
      notes: scene.notes.get(box) ?? [],
      marks: scene.marksOf(box),
      matches: scene.matches.get(box) ?? 0,
      lit: Boolean(scene.trail?.boxes.has(box)),
      heat: scene.heat?.level.get(box) ?? -1,
    };
  }

  return Object.freeze({
    // Null for a node that is folded away.
    box(idOrName) {
      const { scene } = view;
      const named = [scene.name, scene.title].map((texts) => texts.indexOf(idOrName)).find((box) => box >= 0);
      const box = scene.indexOf.get(idOrName) ?? named;
      return box === undefined ? null : described(box);
    },
    boxes: () => [...view.scene.id.keys()].map(described),
    label: (tensor) => view.scene.labels.get(tensor) ?? null,
    selected: () => view.scene.id[view.scene.selected] ?? null,
    // A point on the edge from one box to another, just before it arrives.
    edge(fromName, toName) {
      const { scene } = view;
      const link = scene.source.findIndex(
        (from, at) => scene.name[from] === fromName && scene.name[scene.target[at]] === toName,
      );
      const { x, y } = onPage(scene.route[link].at(-2), scene.route[link].at(-1) - 8);
      return { x, y, selected: link === scene.selectedLink };
    },
    viewport: () => ({ x: view.camera.x, y: view.camera.y, scale: view.camera.scale }),
  });
}
