//! Spells a query out as its two functions.

use crate::model::*;

impl Query {
    pub fn functions(self) -> [Function; 2] {
        let implied = |text: &str| self.name.implying(text);
        let param = |direction, name, ty, doc: &str| Param {
            direction,
            name,
            abis: Abis::default(),
            ty,
            optional: false,
            count: None,
            doc: doc.to_owned(),
        };
        let function = |name, role, doc, outputs: Vec<Param>| {
            let Field {
                name: subject,
                ty,
                doc: subject_doc,
            } = &self.subject;
            let property = Type::Enum(self.properties.clone());
            let inputs = vec![
                param(Direction::In, subject.clone(), ty.clone(), subject_doc),
                param(
                    Direction::In,
                    implied("PropName"),
                    property,
                    "The property.",
                ),
            ];
            Function {
                name,
                abis: self.abis.clone(),
                handler: self.handler.clone(),
                initializes: false,
                doc,
                params: [inputs, outputs].concat(),
                adapters: Vec::new(),
                checks: Vec::new(),
                errors: self.errors.clone(),
                role,
            }
        };

        let mut value = function(
            self.name.clone(),
            Role::QueryValue,
            format!("Reads a property of {}.", self.of),
            vec![
                param(
                    Direction::In,
                    implied("PropSize"),
                    Type::Size,
                    "The bytes at PropValue.",
                ),
                param(
                    Direction::Out,
                    implied("PropValue"),
                    Type::Address,
                    "The property's value.",
                ),
            ],
        );
        value.checks.push((
            implied("INVALID_SIZE"),
            Condition::Zero(implied("PropSize")),
        ));
        value.errors.push(Failure {
            code: implied("INVALID_SIZE"),
            abis: Abis::default(),
            when: "the value is larger than PropSize".to_owned(),
        });

        let size_pointer = Type::Pointer(Box::new(Type::Size));
        let size_doc = "The size in bytes, with a string's terminator.";
        let size = function(
            implied(&format!("{}Size", self.name)),
            Role::QuerySize,
            format!("Tells how large a property of {} is.", self.of),
            vec![param(
                Direction::Out,
                implied("PropSizeRet"),
                size_pointer,
                size_doc,
            )],
        );
        [value, size]
    }
}
