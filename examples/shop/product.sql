SELECT p.id, p.title, b.name AS brand,
  (SELECT json_agg(json_build_object('id', v.id, 'price', v.price, 'in_stock', s.quantity > 0)
                   ORDER BY v.id)
   FROM variants v LEFT JOIN stock s ON s.variant_id = v.id WHERE v.product_id = p.id) AS variants,
  ARRAY(SELECT t.name FROM product_tags pt JOIN tags t ON t.id = pt.tag_id
        WHERE pt.product_id = p.id ORDER BY t.id) AS tags
FROM products p LEFT JOIN brands b ON b.id = p.brand_id
